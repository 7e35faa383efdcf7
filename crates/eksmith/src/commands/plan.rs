use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};
use eksmith_core::model::Cluster;
use eksmith_core::plan::Options;
use eksmith_deploy::review_apply;
use serde_json::json;

use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::online::{self, AwsArgs};
use crate::render::{findings, plan};
use crate::{output, saved_plan};

/// Show what `apply` would do, and why. It only reads
#[derive(Args)]
#[command(after_help = "\
Examples:
  eksmith plan
  eksmith plan --check                  Exit with 3 if the cluster differs from the spec
  eksmith plan --format markdown        For a pull request
  eksmith plan --out reviewed.plan      For `eksmith apply --plan reviewed.plan`")]
pub struct Plan {
    #[command(flatten)]
    spec: SpecArgs,
    /// Exit with status 3 if there is anything to change
    #[arg(long)]
    check: bool,
    /// Save the plan for `apply --plan`
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    out: Option<PathBuf>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    scope: Scope,
    /// Plan as for `apply --force`: in spite of EKS's insights, and of pods that would stop a drain
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    aws: AwsArgs,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

/// The flags that shape a plan.
#[derive(Args)]
pub struct Scope {
    /// Change only this node group and what it needs, and remove no other. May be repeated
    #[arg(long, value_name = "GROUP")]
    only: Vec<String>,
    /// Move to the newest node images, add-on versions and drainer package, which are pinned otherwise
    #[arg(long)]
    refresh_images: bool,
    /// Allow an edit that takes away your own admin access, or the last admin's
    #[arg(long)]
    allow_lock_out: bool,
    /// Allow an edit that leaves running pods with no place, or removes what they depend on
    #[arg(long)]
    allow_disruption: bool,
}

impl Scope {
    pub fn options(&self, cluster: &Cluster) -> Result<Options, Failure> {
        for name in &self.only {
            cluster.group_named(name).map_err(Failure::Input)?;
        }
        let only = self.only.iter().cloned().collect();
        Ok(Options {
            only,
            refresh_images: self.refresh_images,
            allow_lock_out: self.allow_lock_out,
            allow_disruption: self.allow_disruption,
        })
    }
}

impl Plan {
    pub fn run(self) -> Result<(), Failure> {
        let loaded = self.spec.load_quietly()?;
        let mut found = loaded.findings.clone();
        let mut made = None;
        if let Some(cluster) = &loaded.cluster {
            let options = self.scope.options(cluster)?;
            let review = online::block_on(async {
                let aws = self.aws.connect(&cluster.target.region).await;
                Ok(review_apply(&aws, cluster, &options, self.force).await?)
            })?;
            found.extend(review.findings);
            made = review.plan;
        }
        let found = loaded.arrange(found);
        if self.format == Format::Json {
            let mut report = made.as_ref().map_or_else(|| json!({}), plan::json);
            report["findings"] = findings::json(&loaded, &found);
            output::json(&report)?;
        } else {
            findings::show(&loaded, &found)?;
        }
        let made = made.ok_or(Failure::Refused)?;
        match self.format {
            Format::Text => output::report(plan::text(&made))?,
            Format::Markdown => {
                let lines: Vec<_> =
                    found.iter().map(|finding| format!("{}. {}", finding.message, finding.help)).collect();
                output::data(plan::markdown(&made, &lines))?;
            }
            Format::Json => {}
        }
        if let Some(path) = &self.out {
            saved_plan::write(path, &made)?;
        }
        if self.check && !made.steps.is_empty() { Err(Failure::Differs) } else { Ok(()) }
    }
}
