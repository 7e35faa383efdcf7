use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use eksmith_core::plan::Plan;
use eksmith_deploy::{Aws, review_apply};

use super::plan::Scope;
use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::online::{self, AwsArgs};
use crate::render::plan;
use crate::{confirm, output, run_plan, saved_plan};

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
    #[arg(conflicts_with_all = ["files", "only", "refresh_images", "allow_lock_out"])]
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
        online::block_on(async {
            let (aws, plan) = match &self.plan {
                Some(path) => self.saved(path).await?,
                None => self.fresh().await?,
            };
            if plan.steps.is_empty() && self.plan.is_none() {
                return Ok(());
            }
            if !self.yes {
                confirm::ask("Apply this plan? [y/N]", &["y", "Y", "yes"]).await?;
            }
            run_plan::run(&aws, &plan, self.force, "Applied").await
        })
    }

    async fn saved(&self, path: &Path) -> Result<(Aws, Plan), Failure> {
        let plan = saved_plan::read(path)?;
        output::report(plan::text(&plan))?;
        Ok((self.aws.connect(&plan.target.region).await, plan))
    }

    async fn fresh(&self) -> Result<(Aws, Plan), Failure> {
        let (cluster, loaded) = self.spec.load()?;
        let options = self.scope.options(&cluster)?;
        let aws = self.aws.connect(&cluster.target.region).await;
        let review = async || review_apply(&aws, &cluster, &options, self.force).await;
        let plan = run_plan::settled_review(&aws, &cluster.target, &loaded, review).await?;
        Ok((aws, plan))
    }
}
