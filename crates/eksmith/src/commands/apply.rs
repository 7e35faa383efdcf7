use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use eksmith_deploy::{ApplyOptions, Options, apply, apply_plan};

use super::plan::Scope;
use crate::confirm::Question;
use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::online::{self, AwsArgs};
use crate::saved_plan;
use crate::supervisor::Terminal;

/// Create, change or upgrade the cluster so that it is what the spec says
#[derive(Args)]
#[command(after_help = "\
A run may be stopped at any time. The next one carries on from what AWS has.

Examples:
  eksmith apply
  eksmith apply --yes --plan reviewed.plan      Just what `plan --out` saved
  eksmith apply --refresh-images --only batch   Move one group to the newest image")]
pub struct Apply {
    #[command(flatten)]
    spec: SpecArgs,
    /// Do not ask. Needed where there is no terminal
    #[arg(short, long)]
    yes: bool,
    /// Do what `plan --out` saved, unless the cluster has changed since
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    #[arg(conflicts_with_all = ["files", "only", "refresh_images", "allow_lock_out", "allow_disruption"])]
    plan: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    /// Upgrade in spite of EKS's insights, evict pods that have no controller, and delete those that a budget
    /// still holds when a drain's time is up
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    aws: AwsArgs,
}

impl Apply {
    pub fn run(self) -> Result<(), Failure> {
        let question = (!self.yes).then(|| Question {
            text: "Apply this plan? [y/N]".into(),
            answers: ["y", "Y", "yes"].map(String::from).into(),
        });
        match &self.plan {
            Some(path) => online::block_on(self.saved(path, question)),
            None => online::block_on(self.fresh(question)),
        }
    }

    async fn saved(&self, path: &Path, question: Option<Question>) -> Result<(), Failure> {
        let plan = saved_plan::read(path)?;
        let aws = self.aws.connect(&plan.target.region).await;
        let mut terminal = Terminal::new(None, question);
        let ended = apply_plan(&aws, &plan, Options { force: self.force }, &mut terminal).await;
        terminal.close(ended.map(drop), "Applied")
    }

    async fn fresh(&self, question: Option<Question>) -> Result<(), Failure> {
        let (cluster, loaded) = self.spec.load()?;
        let options = ApplyOptions { plan: self.scope.options(&cluster)?, force: self.force };
        let aws = self.aws.connect(&cluster.target.region).await;
        let mut terminal = Terminal::new(Some(&loaded), question);
        let ended = apply(&aws, &cluster, &options, &mut terminal).await;
        terminal.conclude(ended, "Applied")
    }
}
