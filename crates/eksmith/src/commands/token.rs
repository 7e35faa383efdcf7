use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use eksmith_core::model::Region;
use eksmith_core::report::kubeconfig::EXEC_API_VERSION;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::online::{self, AwsArgs};
use crate::output;

/// Print a Kubernetes token for kubectl, which the entry from `kubeconfig` runs by itself
#[derive(Args)]
#[command(after_help = "\
Examples:
  eksmith token --cluster shop --region eu-west-1
  eksmith token --cluster shop --region eu-west-1 | jq -r .status.token")]
pub struct Token {
    /// The cluster's name
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    cluster: String,
    /// The cluster's region
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    region: String,
    #[command(flatten)]
    aws: AwsArgs,
}

impl Token {
    pub fn run(self) -> Result<(), Failure> {
        let token = online::block_on(async {
            Ok(self.aws.connect(&Region(self.region)).await.kube_token(&self.cluster).await?)
        })?;
        // kubectl refuses an answer in another version than its kubeconfig names.
        let request: Option<Value> =
            std::env::var("KUBERNETES_EXEC_INFO").ok().and_then(|text| text.parse().ok());
        let version = request.as_ref().and_then(|request| request["apiVersion"].as_str());
        let expires = Timestamp::try_from(token.expires).map_err(|error| Failure::Run(error.to_string()))?;
        output::json(&json!({
            "apiVersion": version.unwrap_or(EXEC_API_VERSION),
            "kind": "ExecCredential",
            "status": {"token": token.value, "expirationTimestamp": format!("{expires:.0}")},
        }))
    }
}
