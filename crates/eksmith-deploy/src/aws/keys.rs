//! KMS keys.

use std::collections::BTreeSet;

use aws_sdk_kms::types::{KeyManagerType, KeySpec};
use eksmith_core::facts::Key;
use serde_json::Value;

use super::{Aws, IamAction};
use crate::Result;
use crate::error::OrAbsent;

impl Aws {
    /// By id, ARN or alias.
    pub(crate) async fn key(&self, id: String) -> Result<Option<Key>> {
        let reply = self
            .call(IamAction::KmsDescribeKey, self.kms().describe_key().key_id(id).send())
            .await
            .or_absent()?;
        Ok(reply.and_then(|reply| reply.key_metadata).map(|key| Key {
            state: key.key_state().map_or("Enabled", |state| state.as_str()).to_owned(),
            symmetric: key.key_spec().is_none_or(|spec| *spec == KeySpec::SymmetricDefault),
            aws_managed: key.key_manager == Some(KeyManagerType::Aws),
            arn: key.arn.unwrap_or(key.key_id),
        }))
    }

    pub(crate) async fn key_policy(&self, arn: String) -> Result<Value> {
        let request = self.kms().get_key_policy().key_id(arn).policy_name("default").send();
        let reply = self.call(IamAction::KmsGetKeyPolicy, request).await?;
        Ok(serde_json::from_str(reply.policy().unwrap_or_default()).unwrap_or_default())
    }

    pub(crate) async fn key_grantees(&self, arn: String) -> Result<BTreeSet<String>> {
        let pages = self.kms().list_grants().key_id(arn).into_paginator().page_size(100);
        let grants = self.call(IamAction::KmsListGrants, pages.items().send().try_collect()).await?;
        Ok(grants.into_iter().filter_map(|grant| grant.grantee_principal).collect())
    }
}
