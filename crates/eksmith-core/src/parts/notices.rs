//! The notices that an instance is about to end, and the queue that holds them for a controller.

use serde_json::{Value, json};

use super::roles::iam;
use crate::cfn::{Expr, Template, names, properties};
use crate::model::Target;

pub const QUEUE: &str = "Queue";

#[derive(Clone, Copy)]
pub enum Notice {
    /// One of this owner's termination hooks is waiting.
    Termination,
    SpotInterruption,
    Rebalance,
    StateChange,
    Maintenance,
    ReservationInterruption,
}

impl Notice {
    /// Its rule's logical id and pattern. The events' names are in aws/aws-node-termination-handler,
    /// README.md, and the last in aws/karpenter-provider-aws,
    /// getting-started-with-karpenter/cloudformation.yaml.
    fn rule(self, target: &Target) -> (&'static str, Value) {
        let ec2 = |kind: &str| json!({"source": ["aws.ec2"], "detail-type": [kind]});
        match self {
            Self::Termination => (
                "TerminationRule",
                json!({
                    "source": ["aws.autoscaling"],
                    "detail-type": ["EC2 Instance-terminate Lifecycle Action"],
                    "detail": {"LifecycleHookName": [names::lifecycle_hook(target)]},
                }),
            ),
            Self::SpotInterruption => ("SpotInterruptionRule", ec2("EC2 Spot Instance Interruption Warning")),
            Self::Rebalance => ("RebalanceRule", ec2("EC2 Instance Rebalance Recommendation")),
            Self::StateChange => ("StateChangeRule", ec2("EC2 Instance State-change Notification")),
            Self::Maintenance => (
                "MaintenanceRule",
                json!({
                    "source": ["aws.health"],
                    "detail-type": ["AWS Health Event"],
                    "detail": {"service": ["EC2"], "eventTypeCategory": ["scheduledChange"]},
                }),
            ),
            Self::ReservationInterruption => {
                ("ReservationInterruptionRule", ec2("EC2 Capacity Reservation Instance Interruption Warning"))
            }
        }
    }
}

/// Sends a kind of notice to a resource of the same stack. Gives the rule's ARN.
pub fn send(t: &mut Template, notice: Notice, receiver: &str) -> Expr {
    let (id, pattern) = notice.rule(&t.cluster.target);
    let targets = [json!({"Id": receiver, "Arn": Expr::arn_of(receiver)})];
    let properties = properties! {
        "State": "ENABLED" => InPlace,
        "EventPattern": pattern => InPlace,
        "Targets": targets => InPlace,
    };
    t.tagged(id, "Events::Rule", properties);
    Expr::arn_of(id)
}

/// Adds [`QUEUE`], fed with these notices. Gives the statement that lets a controller read it.
pub fn queue(t: &mut Template, notices: &[Notice], retention_seconds: u64) -> Value {
    // EventBridge cannot write to a queue under AWS's managed KMS key. See aws/aws-node-termination-handler,
    // README.md.
    let properties = properties! {
        "SqsManagedSseEnabled": true => InPlace,
        "MessageRetentionPeriod": retention_seconds => InPlace,
    };
    let url = t.tagged(QUEUE, "SQS::Queue", properties);
    let rules: Vec<Expr> = notices.iter().map(|notice| send(t, *notice, QUEUE)).collect();
    let from_rules = json!({"ArnEquals": {"aws:SourceArn": rules}});
    let mut statement = iam::allow_if(&["sqs:SendMessage"], Expr::arn_of(QUEUE), from_rules);
    statement["Principal"] = json!({"Service": "events.amazonaws.com"});
    let policy = properties! {
        "Queues": [url] => InPlace,
        "PolicyDocument": iam::document(vec![statement]) => InPlace,
    };
    t.resource("QueuePolicy", "SQS::QueuePolicy", policy);
    iam::allow(&["sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"], Expr::arn_of(QUEUE))
}

/// Lets a drainer answer the hooks of this owner's groups, and no others.
pub fn answer_hooks(target: &Target) -> Value {
    let actions = ["autoscaling:CompleteLifecycleAction", "autoscaling:RecordLifecycleActionHeartbeat"];
    let ours =
        json!({"StringEquals": {format!("aws:ResourceTag/{}", names::OWNER_TAG): names::owner(target)}});
    iam::allow_if(&actions, "*", ours)
}
