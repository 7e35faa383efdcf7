//! The SSM parameter that holds the lease.

use std::time::SystemTime;

use aws_sdk_ssm::types::{ParameterTier, ParameterType};

use crate::aws::IamAction;
use crate::error::OrAbsent;
use crate::{Aws, Result};

pub struct StoredParameter {
    pub value: String,
    pub version: i64,
    pub written: SystemTime,
}

impl Aws {
    /// `name` may end in `:<version>`. SSM API Reference, "GetParameter".
    pub(crate) async fn stored_parameter(&self, name: &str) -> Result<Option<StoredParameter>> {
        let request = self.ssm().get_parameter().name(name);
        let reply = self.call_at_once(IamAction::SsmGetParameter, request.send()).await.or_absent()?;
        Ok(reply.and_then(|reply| reply.parameter).map(|parameter| {
            let written = parameter.last_modified_date.and_then(|time| time.try_into().ok());
            StoredParameter {
                value: parameter.value.unwrap_or_default(),
                version: parameter.version,
                written: written.unwrap_or_else(SystemTime::now),
            }
        }))
    }

    /// Makes the parameter, and says whether it was absent.
    pub(crate) async fn create_parameter(&self, name: &str, value: &str) -> Result<bool> {
        match self.put_parameter(name, value, false).await {
            // The second is SSM's answer to two writes at the same moment. SSM API Reference, "PutParameter".
            Err(error) if matches!(error.code(), Some("ParameterAlreadyExists" | "TooManyUpdates")) => {
                Ok(false)
            }
            other => other.map(|_| true),
        }
    }

    /// Returns the version that it wrote.
    pub(crate) async fn overwrite_parameter(&self, name: &str, value: &str) -> Result<i64> {
        self.put_parameter(name, value, true).await
    }

    async fn put_parameter(&self, name: &str, value: &str, overwrite: bool) -> Result<i64> {
        let request = self.ssm().put_parameter().name(name).value(value).overwrite(overwrite);
        // An account's default tier may be the one that is billed. SSM API Reference, "PutParameter".
        let request = request.r#type(ParameterType::String).tier(ParameterTier::Standard);
        Ok(self.call_at_once(IamAction::SsmPutParameter, request.send()).await?.version)
    }

    pub(crate) async fn delete_parameter(&self, name: &str) -> Result<()> {
        let request = self.ssm().delete_parameter().name(name);
        self.call_at_once(IamAction::SsmDeleteParameter, request.send()).await.or_absent().map(drop)
    }
}
