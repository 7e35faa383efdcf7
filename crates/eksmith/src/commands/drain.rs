use std::time::Duration;

use clap::Args;
use eksmith_deploy::{drain_groups, uncordon_groups};
use eksmith_kube::{DrainEvent, DrainOptions};
use jiff::SignedDuration;
use serde_json::json;

use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::online::{self, AwsArgs};
use crate::output::{self, Format};
use crate::render::{counted, harmless};

/// Cordon node groups and evict their pods, as fast as disruption budgets allow
#[derive(Args)]
#[command(after_help = "\
The nodes keep running, and stay cordoned until `--undo`.

Examples:
  eksmith drain batch
  eksmith drain web api --timeout 5m
  eksmith drain batch --undo")]
pub struct Drain {
    /// The groups' names in the spec
    #[arg(required = true, value_name = "GROUP")]
    groups: Vec<String>,
    /// Uncordon the nodes, so that they take pods again
    #[arg(long, conflicts_with_all = ["force", "timeout"])]
    undo: bool,
    /// Evict pods that have no controller too, and delete those that a budget still holds at the timeout
    #[arg(long)]
    force: bool,
    /// How long to wait, such as 90s or 15m [default: the groups' longest update.drainTimeout]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    aws: AwsArgs,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().and_then(|it| Duration::try_from(it).ok());
    duration
        .filter(|it| *it <= Duration::from_hours(24 * 7))
        .ok_or("write it like 90s, 15m or 1h30m, up to a week")
}

impl Drain {
    pub fn run(self) -> Result<(), Failure> {
        let (cluster, loaded) = self.spec.load()?;
        let mut longest = Duration::ZERO;
        for key in &self.groups {
            longest = longest.max(cluster.group_named(key).map_err(Failure::Input)?.update.drain_timeout);
        }
        let options = DrainOptions {
            timeout: self.timeout.unwrap_or(longest),
            force: self.force,
            ..Default::default()
        };
        let (report, summary) = online::block_on(async {
            let aws = self.aws.connect_for(&cluster, &loaded).await?;
            if self.undo {
                let nodes = uncordon_groups(&aws, &cluster.target, &self.groups).await?;
                return Ok((
                    json!({"uncordoned": nodes}),
                    format!("Uncordoned {}.", counted(nodes.len(), "node")),
                ));
            }
            let show = |event: DrainEvent| output::note(harmless(&event.to_string()));
            let report = drain_groups(&aws, &cluster.target, &self.groups, options, show).await?;
            let (nodes, evicted) =
                (counted(report.nodes.len(), "node"), counted(report.evicted.len(), "pod"));
            let forced = match report.deleted.len() {
                0 => String::new(),
                count => format!(", and deleted {count} by force"),
            };
            Ok((json!(report), format!("Drained {nodes}: evicted {evicted}{forced}.")))
        })?;
        match self.format {
            Format::Json => output::json(&report),
            Format::Text => output::report(summary),
        }
    }
}
