use clap::Args;
use eksmith_deploy::observe;
use serde_json::Value;

use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::online::{self, AwsArgs};
use crate::output::{self, Format};
use crate::render::{findings, harmless};

/// Print the ids and ARNs of the cluster, its network, node groups and roles
#[derive(Args)]
#[command(after_help = "\
Examples:
  eksmith outputs
  eksmith outputs --format json | jq -r .nodeGroups.workers.roleArn
  eksmith outputs --format json | jq .karpenter.helmValues > values.json")]
pub struct Outputs {
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    aws: AwsArgs,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Outputs {
    pub fn run(self) -> Result<(), Failure> {
        let (cluster, loaded) = self.spec.load()?;
        let outputs = online::block_on(async {
            Ok(observe::outputs(&self.aws.connect(&cluster.target.region).await, &cluster).await?)
        })?;
        let outputs = outputs.map_err(|refusal| findings::refuse(&loaded, refusal))?;
        match self.format {
            Format::Json => output::json(&outputs),
            Format::Text => output::data(lines("", &outputs)),
        }
    }
}

/// A `key = value` line for each output that has a value.
fn lines(key: &str, value: &Value) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let text = match value {
        Value::Object(fields) => {
            let dot = if key.is_empty() { "" } else { "." };
            return fields.iter().map(|(name, value)| lines(&format!("{key}{dot}{name}"), value)).collect();
        }
        Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(","),
        Value::Null => String::new(),
        _ => plain(value),
    };
    if text.is_empty() { text } else { harmless(&format!("{key} = {text}")) + "\n" }
}
