//! Applies a spec in one call: `cargo run --example apply -- eksmith.yaml`.
//!
//! With `--destroy` after the path it removes the cluster, and with `--dry-run` it declines the plan.

use std::error::Error;

use eksmith_core::finding::Finding;
use eksmith_core::plan::Plan;
use eksmith_core::spec;
use eksmith_deploy::{ApplyOptions, Aws, DestroyOptions, Event, Supervisor, apply, destroy};

struct Printer {
    dry_run: bool,
}

impl Supervisor for Printer {
    async fn approve(&mut self, plan: &Plan, findings: &[Finding]) -> bool {
        findings.iter().for_each(|finding| println!("warning: {}", finding.message));
        plan.steps.iter().for_each(|step| println!("planned: {}", step.title));
        !self.dry_run
    }

    fn on_event(&self, plan: &Plan, event: Event) {
        if let Event::Finished { step } = event {
            println!("done: {}", plan.steps[step].title);
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of a spec")?;
    let has_flag = |flag| std::env::args().any(|argument| argument == flag);
    let cluster = spec::parse(&std::fs::read_to_string(path)?).map_err(|faults| faults[0].message.clone())?;

    let aws = Aws::connect(&cluster.target.region, None).await;
    let mut printer = Printer { dry_run: has_flag("--dry-run") };
    let report = if has_flag("--destroy") {
        destroy(&aws, &cluster, DestroyOptions::default(), &mut printer).await?
    } else {
        apply(&aws, &cluster, &ApplyOptions::default(), &mut printer).await?
    };
    println!("{:?}", report.outcome);
    Ok(())
}
