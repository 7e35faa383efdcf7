//! How a command ends when it does not succeed.

/// Why a command stopped, which decides its exit status.
#[derive(Debug)]
pub enum Failure {
    /// The run failed. Status 1.
    Run(String),
    /// Bad input, and nothing changed. Status 2.
    Input(String),
    /// Bad input, whose findings have been shown. Status 2.
    Refused,
    /// `plan --check` found changes. Status 3.
    Differs,
}

impl Failure {
    /// The process's exit status.
    pub fn status(&self) -> u8 {
        match self {
            Self::Run(_) => 1,
            Self::Input(_) | Self::Refused => 2,
            Self::Differs => 3,
        }
    }
}

impl From<eksmith_deploy::Error> for Failure {
    fn from(error: eksmith_deploy::Error) -> Self {
        match error {
            eksmith_deploy::Error::Stale { .. } => Self::Input(error.to_string()),
            _ => Self::Run(error.to_string()),
        }
    }
}
