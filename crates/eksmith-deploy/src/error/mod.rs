//! What can go wrong at run time. Each message names the operation and, where there is one, the way out.

mod details;

use std::path::PathBuf;
use std::time::Duration;

pub use details::{Loss, StackFailure, StepFailure};
use details::{as_lines, kubernetes_way_out, lines_below};
use eksmith_core::finding::Finding;
use eksmith_kube::wording::{bracketed, brief};

/// The result of anything that talks to AWS or Kubernetes.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, in words fit to show as they are: the cause on the first line, and any way out below it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No source of credentials has any.
    #[error(
        "no AWS credentials were found{}\nSign in with `aws login` or `aws sso login`, pass --profile, or set \
         AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
        .profile.as_ref().map(|name| format!(" for the profile `{name}`")).unwrap_or_default()
    )]
    NoCredentials {
        /// The profile that was asked for.
        profile: Option<String>,
    },

    /// The credentials, or the sign-in that they come from, have run out.
    #[error(
        "the AWS credentials have expired{}\nSign in again, with `aws login` or `aws sso login` for instance, \
         and repeat the command.",
        bracketed(.request_id)
    )]
    ExpiredCredentials {
        /// AWS's id of the request, if a request showed it.
        request_id: Option<String>,
    },

    /// The credentials cannot be loaded, or AWS does not know them.
    #[error(
        "the AWS credentials cannot be used: {cause}{}\nCheck the profile and the AWS_* variables, or sign in \
         again.",
        bracketed(.request_id)
    )]
    BadCredentials {
        /// What AWS or the provider of the credentials said.
        cause: String,
        /// AWS's id of the request, if a request showed it.
        request_id: Option<String>,
    },

    /// The caller lacks a permission.
    #[error(
        "AWS denied {action}: {message}{}\nAllow {action} for this identity, or use another --profile.",
        bracketed(.request_id)
    )]
    Denied {
        /// The IAM action of the call, such as `eks:DescribeCluster`.
        action: &'static str,
        /// AWS's error code.
        code: String,
        /// AWS's message.
        message: String,
        /// AWS's id of the request.
        request_id: Option<String>,
    },

    /// No answer came from AWS, or none that could be read.
    #[error(
        "cannot reach AWS for {action}: {cause}{}\nCheck the region's name, the network, HTTPS_PROXY and \
         AWS_ENDPOINT_URL.",
        bracketed(.request_id)
    )]
    Unreachable {
        /// The IAM action of the call.
        action: &'static str,
        /// What went wrong with the connection.
        cause: String,
        /// AWS's id of the request, if the start of an answer came.
        request_id: Option<String>,
    },

    /// AWS still throttled the call, or failed on its own side, after many attempts.
    #[error(
        "{action} kept failing: {message} ({code}){}\nRepeat the command: it carries on where it stopped.",
        bracketed(.request_id)
    )]
    Overloaded {
        /// The IAM action of the call, such as `eks:DescribeCluster`.
        action: &'static str,
        /// AWS's error code.
        code: String,
        /// AWS's message.
        message: String,
        /// AWS's id of the request.
        request_id: Option<String>,
    },

    /// AWS answered with any other error.
    #[error("{action} failed: {message} ({code}){}", bracketed(.request_id))]
    Refused {
        /// The IAM action of the call, such as `eks:DescribeCluster`.
        action: &'static str,
        /// AWS's error code.
        code: String,
        /// AWS's message.
        message: String,
        /// AWS's id of the request.
        request_id: Option<String>,
    },

    /// The Kubernetes API is out of reach, or closed to the caller.
    #[error("{0}")]
    NoKubernetes(String),

    /// The Kubernetes API let the caller in, but a request or a drain failed.
    #[error("{0}{way_out}", way_out = kubernetes_way_out(.0))]
    Kubernetes(eksmith_kube::Error),

    /// Another run has the cluster's lease.
    #[error(
        "another run holds this cluster: {holder}\nWait for it to finish. If it is dead, its hold ends within \
         a minute, or at once with `eksmith unlock`."
    )]
    LeaseHeld {
        /// Who that is, in words.
        holder: String,
    },

    /// This run had the lease and lost it, so it stopped at once.
    #[error("this run stopped because {cause}\nRepeat the command: it carries on where it stopped.")]
    LeaseLost {
        /// How it was lost.
        cause: String,
    },

    /// The caller asked the run to stop.
    #[error("interrupted\nWhat AWS has begun goes on. Repeat the command: it carries on where it stopped.")]
    Interrupted,

    /// The review found errors, so nothing was changed.
    #[error("{}", as_lines(.findings.iter().filter(|it| it.is_error()).map(|it| format!("{}. {}", it.message, it.help))))]
    SpecRefused {
        /// All that it found, warnings too.
        findings: Vec<Finding>,
    },

    /// The plan is for another account, caller or state of the cluster, so nothing was changed.
    #[error("the plan no longer holds: {reason}\nNothing was changed. Plan again.")]
    Stale {
        /// What differs.
        reason: String,
    },

    /// The plan is not one that eksmith would make, as after an edit of a saved one.
    #[error("the plan is damaged: {reason}")]
    PlanDamaged {
        /// What is wrong with it.
        reason: String,
    },

    /// The drainer's package is no longer the file that the plan was made with.
    #[error("{} has changed since the plan was made\nPlan again.", .path.display())]
    PackageChanged {
        /// Where the file is.
        path: PathBuf,
    },

    /// A stack is in a format that this version does not know.
    #[error("stack {stack} was written by a newer eksmith than this one\nUpgrade eksmith.")]
    NewerFormat {
        /// The stack's name.
        stack: String,
    },

    /// A stack has the name of one of the spec's, but not its owner tag.
    #[error("stack {stack} lacks the tag {tag}, so it is left alone")]
    ForeignStack {
        /// The stack's name.
        stack: String,
        /// The tag, as `key=value`.
        tag: String,
    },

    /// The spec names something that has not been applied yet.
    #[error("{what} does not exist in {region}\nRun `eksmith apply` first.")]
    NotApplied {
        /// Such as `group web`.
        what: String,
        /// Where it was looked for.
        region: String,
    },

    /// Something went while a step was working on it.
    #[error("{what} was deleted meanwhile\nRepeat the command to make it again.")]
    DeletedMeanwhile {
        /// Such as `group web`.
        what: String,
    },

    /// CloudFormation could not create, update or delete a stack.
    #[error("{0}")]
    StackFailed(Box<StackFailure>),

    /// CloudFormation could not make a change set. The stack is unchanged.
    #[error("CloudFormation refused to update {stack}: {reason}")]
    ChangeSetFailed {
        /// The stack's name.
        stack: String,
        /// CloudFormation's reason, whole.
        reason: String,
    },

    /// A change set would take away more than the plan showed. The stack is unchanged.
    #[error(
        "the update would {}, which the plan did not show\nStack {stack} is unchanged. Undo the edit that \
         causes this, or check whether the stack was changed outside eksmith.",
        .losses.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
    )]
    UnplannedLoss {
        /// The stack's name.
        stack: String,
        /// What would be lost.
        losses: Vec<Loss>,
    },

    /// EKS accepted an update of the control plane or of a managed group, and then failed to make it.
    #[error("EKS's update {id} failed: {cause}")]
    UpdateFailed {
        /// EKS's id of the update.
        id: String,
        /// What EKS said.
        cause: String,
    },

    /// Auto Scaling started too few of a group's instances in time.
    #[error("only {started} of {wanted} instances started in {}{}", brief(*.waited), lines_below(.diagnosis))]
    InstancesNotStarted {
        /// How many it did start.
        started: usize,
        /// How many were waited for.
        wanted: usize,
        /// The group's `readyTimeout`.
        waited: Duration,
        /// What AWS reports of the launches, and what that points to.
        diagnosis: Option<String>,
    },

    /// Too few of a group's instances became Ready nodes in time.
    #[error(
        "only {ready} of {wanted} nodes were Ready after {}; not Ready nodes: {}{}",
        brief(*.waited), .missing.join(", "), lines_below(.diagnosis)
    )]
    NodesNotReady {
        /// How many did.
        ready: usize,
        /// How many were waited for.
        wanted: usize,
        /// The group's `readyTimeout`.
        waited: Duration,
        /// The ids of the instances that did not.
        missing: Vec<String>,
        /// What AWS reports of the launches, and what that points to.
        diagnosis: Option<String>,
    },

    /// A roll's new nodes did not come up, so it drained none of the old ones that were to make way for them.
    #[error("{cause}\nThe old nodes are still serving.")]
    RollCalledOff {
        /// Why they did not.
        cause: Box<Error>,
    },

    /// A roll cannot add nodes, since someone has suspended the group's launches.
    #[error(
        "the Launch process of {group} is suspended, so it cannot add nodes\nResume it with `aws autoscaling \
         resume-processes`."
    )]
    LaunchSuspended {
        /// The name of the Auto Scaling group.
        group: String,
    },

    /// The cluster's VPC holds something of someone else's, so it was not deleted.
    #[error("the network is still in use, and so stays{}", lines_below(.blockers))]
    NetworkInUse {
        /// Sentences that name what holds it.
        blockers: Vec<String>,
    },

    /// Every step of a plan that failed.
    #[error("{}", as_lines(.0))]
    Steps(Vec<StepFailure>),

    /// Anything else, on which a program can only pass the message on.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the caller lacks the permission.
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Denied { .. })
    }

    /// Whether the same call may well succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Overloaded { .. })
    }

    /// AWS's error code, such as `ResourceNotFoundException`.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Denied { code, .. } | Self::Overloaded { code, .. } | Self::Refused { code, .. } => {
                Some(code)
            }
            _ => None,
        }
    }

    /// The id by which AWS Support, CloudTrail or the cluster's audit log knows the call that failed.
    pub fn request_id(&self) -> Option<&str> {
        match self {
            Self::ExpiredCredentials { request_id }
            | Self::BadCredentials { request_id, .. }
            | Self::Denied { request_id, .. }
            | Self::Unreachable { request_id, .. }
            | Self::Overloaded { request_id, .. }
            | Self::Refused { request_id, .. } => request_id.as_deref(),
            Self::Kubernetes(error) => error.request_id(),
            _ => None,
        }
    }

    /// The cause alone, without the request id or the way out, so that it is the same for each call that it fails.
    pub fn summary(&self) -> String {
        let message = self.to_string().replace(&bracketed(&self.request_id()), "");
        message.lines().next().unwrap_or_default().to_owned()
    }

    /// What the scheduler says of the successors that it cannot place, if they are why a drain stopped.
    pub(crate) fn reasons_for_pending(&self) -> Vec<&str> {
        let Self::Kubernetes(eksmith_kube::Error::SuccessorsNotReady { pods }) = self else { return vec![] };
        pods.iter().filter_map(|pod| pod.trouble.scheduler_reason()).collect()
    }

    /// Whether AWS refused with a message that holds `words`, in any case. CloudFormation and Auto Scaling
    /// have one code for most faults.
    pub(crate) fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused { message, .. } if message.to_lowercase().contains(words))
    }

    /// Whether AWS answered that the thing asked for does not exist.
    pub fn is_not_found(&self) -> bool {
        let by_code = |code: &str| code.contains("NotFound") || code.starts_with("NoSuch");
        let by_message = || ["does not exist", "not found"].iter().any(|words| self.says(words));
        self.code().is_some_and(|code| by_code(code) || (code == "ValidationError" && by_message()))
    }
}

impl From<eksmith_kube::Error> for Error {
    fn from(error: eksmith_kube::Error) -> Self {
        if error.is_unreachable() {
            Self::NoKubernetes(format!(
                "{error}\nRun eksmith from a network that the cluster's endpoint admits: the VPC if it is \
                 private, or one of its public ranges."
            ))
        } else if error.is_denied() {
            Self::NoKubernetes(error.to_string())
        } else {
            Self::Kubernetes(error)
        }
    }
}

/// Turns "it does not exist" into `None`.
pub(crate) trait OrAbsent<T> {
    fn or_absent(self) -> Result<Option<T>>;
}

impl<T> OrAbsent<T> for Result<T> {
    fn or_absent(self) -> Result<Option<T>> {
        match self {
            Err(error) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }
}
