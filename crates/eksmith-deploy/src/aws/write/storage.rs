//! The bucket for the Lambda package, and the control plane's log group.

use futures::future::try_join_all;

use crate::aws::IamAction;
use crate::error::OrAbsent;
use crate::{Aws, Result};

/// `account` must own the bucket, since anyone can take a bucket name that is free.
impl Aws {
    pub(crate) async fn put_object(
        &self,
        account: &str,
        bucket: &str,
        key: &str,
        body: Vec<u8>,
    ) -> Result<()> {
        let request = self.s3().put_object().expected_bucket_owner(account).bucket(bucket).key(key);
        self.call(IamAction::S3PutObject, request.body(body.into()).send()).await.map(drop)
    }

    /// Deletes every version of every object. A bucket that is gone is no fault.
    pub(crate) async fn empty_bucket(&self, account: &str, bucket: &str) -> Result<()> {
        loop {
            let request = self.s3().list_object_versions().expected_bucket_owner(account).bucket(bucket);
            let Some(page) = self.call(IamAction::S3ListBucketVersions, request.send()).await.or_absent()?
            else {
                return Ok(());
            };
            let versions = page.versions().iter().map(|it| (it.key.clone(), it.version_id.clone()));
            let markers = page.delete_markers().iter().map(|it| (it.key.clone(), it.version_id.clone()));
            // With a version, the call needs another action than its own name. S3 API Reference, "DeleteObject".
            try_join_all(versions.chain(markers).map(|(key, version)| {
                let request = self.s3().delete_object().expected_bucket_owner(account).bucket(bucket);
                self.call(
                    IamAction::S3DeleteObjectVersion,
                    request.set_key(key).set_version_id(version).send(),
                )
            }))
            .await?;
            if page.is_truncated() != Some(true) {
                return Ok(());
            }
        }
    }

    pub(crate) async fn set_log_retention(&self, log_group: &str, days: u32) -> Result<()> {
        let request = self.logs().put_retention_policy().log_group_name(log_group);
        self.call(IamAction::LogsPutRetentionPolicy, request.retention_in_days(days as i32).send())
            .await
            .map(drop)
    }
}
