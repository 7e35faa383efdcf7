//! What can go wrong at run time. Each message names the operation and, where there is one, the way out.

use std::fmt;

/// The result of anything that talks to AWS or Kubernetes.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, in words fit to show as they are.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "no AWS credentials were found{}\nSign in with `aws login` or `aws sso login`, pass --profile, or set \
         AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
        .profile.as_ref().map(|name| format!(" for the profile `{name}`")).unwrap_or_default()
    )]
    NoCredentials { profile: Option<String> },

    #[error(
        "the AWS credentials have expired\nSign in again, with `aws login` or `aws sso login` for instance, \
         and repeat the command."
    )]
    ExpiredCredentials,

    #[error(
        "the AWS credentials cannot be used: {cause}\nCheck the profile and the AWS_* variables, or sign in \
         again."
    )]
    BadCredentials { cause: String },

    /// `action` is the IAM action, such as `eks:DescribeCluster`.
    #[error("AWS denied {action}: {message}\nAllow {action} for this identity, or use another --profile.")]
    Denied { action: &'static str, code: String, message: String },

    #[error(
        "cannot reach AWS for {action}: {cause}\nCheck the region's name, the network, HTTPS_PROXY and \
         AWS_ENDPOINT_URL."
    )]
    Unreachable { action: &'static str, cause: String },

    /// AWS still throttled the call, or failed on its own side, after many attempts.
    #[error("{action} kept failing: {message} ({code})\nRepeat the command: it carries on where it stopped.")]
    Overloaded { action: &'static str, code: String, message: String },

    /// AWS answered with any other error.
    #[error("{action} failed: {message} ({code})")]
    Refused { action: &'static str, code: String, message: String },

    /// The Kubernetes API is out of reach, or closed to the caller.
    #[error("{0}")]
    NoKubernetes(String),

    #[error(
        "another run holds this cluster: {holder}\nWait for it to finish. If it is dead, its hold ends within \
         a minute, or at once with `eksmith unlock`."
    )]
    Held { holder: String },

    #[error("this run stopped because {cause}\nRepeat the command: it carries on where it stopped.")]
    LeaseLost { cause: String },

    #[error("interrupted\nWhat AWS has begun goes on. Repeat the command: it carries on where it stopped.")]
    Interrupted,

    #[error("the plan no longer holds: {reason}\nNothing was changed. Plan again.")]
    Stale { reason: String },

    /// Every step of a plan that failed.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Steps(Vec<StepFailure>),

    /// Anything else, such as a stack that rolled back.
    #[error("{0}")]
    Failed(String),
}

/// One step that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepFailure {
    /// Its position in the plan.
    pub step: usize,
    pub title: String,
    pub error: Error,
}

impl fmt::Display for StepFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.title, self.error)
    }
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
            Self::Failed(error.to_string())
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
