//! What the larger errors hold, and the pieces that their messages are made of.

use std::fmt::{self, Display};

use super::Error;

/// One step that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepFailure {
    /// Its position in the plan.
    pub step: usize,
    /// Its title in the plan, such as `create group/web`.
    pub title: String,
    /// Why it failed.
    pub error: Error,
}

impl Display for StepFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.title, self.error)
    }
}

/// A stack that CloudFormation could not create, update or delete.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackFailure {
    /// The stack's name.
    pub stack: String,
    /// Its status now, such as `ROLLBACK_COMPLETE`.
    pub status: String,
    /// The type of the resource that failed first, if the stack's events tell.
    pub resource_type: Option<String>,
    /// That resource and why it failed, in short.
    pub cause: String,
    /// CloudFormation's reason, whole, with the id of the request that failed.
    pub reason: String,
    /// What else eksmith found out, such as why nodes did not launch or what still holds a subnet.
    pub notes: Vec<String>,
}

impl Display for StackFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\nStack {} is now {}.{}",
            self.cause,
            self.stack,
            self.status,
            lines_below(&self.notes)
        )?;
        if !self.cause.contains(&self.reason) {
            write!(f, "\nCloudFormation's reason: {}", self.reason)?;
        }
        Ok(())
    }
}

/// A resource that a change set would remove or replace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    /// Its name in the template.
    pub logical_id: String,
    /// Its type, such as `AWS::EC2::Subnet`.
    pub kind: String,
    /// Whether a new one would take its place.
    pub replaced: bool,
}

impl Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", if self.replaced { "replace" } else { "remove" }, self.logical_id, self.kind)
    }
}

pub(super) fn kubernetes_way_out(error: &eksmith_kube::Error) -> &'static str {
    match error {
        eksmith_kube::Error::SuccessorsNotReady { .. } => {
            "\nThe remaining old nodes are still serving. Give these pods a place to run and repeat the command, or \
             take the edit back. To go on without them, pass --allow-disruption."
        }
        eksmith_kube::Error::PodsComeBack { .. } => {
            "\nThe node is still serving. Narrow these pods' tolerations or give them more replicas, and repeat the \
             command."
        }
        eksmith_kube::Error::DrainTimedOut { pods, .. }
            if pods.iter().all(|pod| !matches!(pod.why, eksmith_kube::StayReason::Budgets(_)))
                && pods.iter().any(|pod| pod.why == eksmith_kube::StayReason::LastReady) =>
        {
            "\nThe node is still serving. See why the other replicas are not Ready, or raise `update.drainTimeout`."
        }
        eksmith_kube::Error::DrainTimedOut { .. } => {
            "\nThese nodes keep running. Make room under the budget and repeat the command, or pass --force."
        }
        _ => "",
    }
}

/// The items as the lines of a message.
pub(super) fn as_lines(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join("\n")
}

/// The items as further lines of a message.
pub(super) fn lines_below<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    items.into_iter().map(|item| format!("\n{item}")).collect()
}
