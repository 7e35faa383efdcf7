//! What `apply` and `destroy` share: a review that is fit to act on, and the run itself.

use std::time::Instant;

use eksmith_core::model::Target;
use eksmith_core::plan::Plan;
use eksmith_core::spec::Loaded;
use eksmith_deploy::{Aws, Error, Lease, Options, Review, await_settled, carry_out};
use jiff::SignedDuration;

use crate::failure::Failure;
use crate::render::progress::Progress;
use crate::render::{GOOD, counted, findings, plan};
use crate::{online, output};

/// Reviews once CloudFormation has finished what a run that was cut off left it, and shows the outcome.
pub async fn settled_review(
    aws: &Aws,
    target: &Target,
    loaded: &Loaded,
    review: impl AsyncFn() -> eksmith_deploy::Result<Review>,
) -> Result<Plan, Failure> {
    let review = loop {
        let (review, holder) = tokio::join!(review(), Lease::holder(aws, target));
        let review = review?;
        if let Some(holder) = holder? {
            return Err(Error::Held { holder: holder.to_string() }.into());
        }
        if review.busy_stacks.is_empty() {
            break review;
        }
        output::note(format!(
            "Waiting for {} that an earlier run started.",
            counted(review.busy_stacks.len(), "stack")
        ));
        await_settled(aws, &review.busy_stacks).await?;
    };
    findings::show(loaded, &loaded.arrange(review.findings))?;
    let plan = review.plan.ok_or(Failure::Refused)?;
    output::report(plan::text(&plan))?;
    // A run that was killed after its last step has left only its lease, which no further run would touch.
    if plan.steps.is_empty() && Lease::is_abandoned(aws, target).await? {
        online::holding(aws, target, async { Ok(()) }).await?;
    }
    Ok(plan)
}

/// `done` starts the closing line, such as `Applied`.
pub async fn run(aws: &Aws, plan: &Plan, force: bool, done: &str) -> Result<(), Failure> {
    let began = Instant::now();
    output::note("");
    online::holding(aws, &plan.target, async {
        let progress = Progress::new(plan);
        Ok(carry_out(aws, plan, Options { force }, &|event| progress.show(event)).await?)
    })
    .await?;
    let took = SignedDuration::from_secs(began.elapsed().as_secs() as i64);
    output::note(format!("\n{GOOD}{done}{GOOD:#} in {took:#}."));
    Ok(())
}
