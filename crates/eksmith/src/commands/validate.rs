use clap::Args;
use serde_json::json;

use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::output::{self, Format};
use crate::render::{GOOD, counted, findings};

/// Report every fault that can be known without AWS
#[derive(Args)]
#[command(after_help = "\
Examples:
  eksmith validate
  eksmith validate -f base.yaml -f prod.yaml --print    See what the files merge to
  eksmith validate --format json                        Findings for a script or an editor")]
pub struct Validate {
    #[command(flatten)]
    spec: SpecArgs,
    /// Print the spec with its files merged and its defaults filled in
    #[arg(long)]
    print: bool,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Validate {
    pub fn run(self) -> Result<(), Failure> {
        if self.format == Format::Json {
            return self.report_as_json();
        }
        let (cluster, loaded) = self.spec.load()?;
        if self.print {
            let text = serde_saphyr::to_string(&cluster.to_spec())
                .map_err(|error| Failure::Run(error.to_string()))?;
            return output::data(text);
        }
        let (name, groups) = (&cluster.target.name, counted(cluster.node_groups.len(), "node group"));
        let warnings = match loaded.findings.len() {
            0 => String::new(),
            count => format!(" and {}", counted(count, "warning")),
        };
        output::report(format!(
            "{GOOD}Valid{GOOD:#}: {name} in {}, with {groups}{warnings}.",
            cluster.target.region
        ))
    }

    fn report_as_json(self) -> Result<(), Failure> {
        let loaded = self.spec.load_quietly()?;
        let mut report =
            json!({"valid": loaded.cluster.is_some(), "findings": findings::json(&loaded, &loaded.findings)});
        if let Some(cluster) = loaded.cluster.as_ref().filter(|_| self.print) {
            report["spec"] = cluster.to_spec();
        }
        output::json(&report)?;
        loaded.cluster.map(drop).ok_or(Failure::Refused)
    }
}
