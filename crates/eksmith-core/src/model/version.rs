use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A Kubernetes version, `1.<minor>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Version {
    /// The 36 of `1.36`. The major version is always 1.
    pub minor: u16,
}

impl Version {
    /// The version of a kubelet or release, such as `v1.36.2-eks-1a2b3c`.
    pub fn of_release(release: &str) -> Option<Self> {
        let minor = release.trim_start_matches('v').strip_prefix("1.")?.split(['.', '-']).next()?;
        minor.parse().ok().map(|minor| Self { minor })
    }

    /// This version and each later one, up to and including `last`.
    pub fn through(self, last: Self) -> impl Iterator<Item = Self> {
        (self.minor..=last.minor).map(|minor| Self { minor })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::of_release(text)
            .filter(|version| version.to_string() == text)
            .ok_or_else(|| format!("`{text}` is not a major.minor Kubernetes version"))
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
