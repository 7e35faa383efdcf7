//! Applies a spec, one part of the run at a time: `cargo run --example step_by_step -- eksmith.yaml`.

use std::error::Error;

use eksmith_core::{plan, spec};
use eksmith_deploy::{Aws, Event, Holder, Lease, Options, carry_out, review_apply};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of a spec")?;
    let cluster = spec::parse(&std::fs::read_to_string(path)?).map_err(|faults| faults[0].message.clone())?;

    let aws = Aws::connect(&cluster.target.region, None).await;
    let review = review_apply(&aws, &cluster, &plan::Options::default(), false).await?;
    for finding in &review.findings {
        eprintln!("{}: {}. {}", finding.path, finding.message, finding.help);
    }
    let plan = review.plan.ok_or("the spec cannot be applied")?;

    let show = |event| {
        if let Event::Finished { step } = event {
            println!("done: {}", plan.steps[step].title);
        }
    };
    let (pid, since) = (std::process::id(), jiff::Timestamp::now());
    let holder = Holder { who: "the example".into(), host: "this machine".into(), pid, since };
    let lease = Lease::acquire(&aws, &cluster.target, holder).await?;
    Ok(lease.hold(carry_out(&aws, &plan, Options::default(), &show)).await??)
}
