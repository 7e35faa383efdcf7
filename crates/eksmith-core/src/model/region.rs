use std::fmt;

use serde::{Deserialize, Serialize};

/// An AWS region's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region(pub String);

/// A set of regions with its own ARNs and host names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partition {
    /// `aws`: the commercial regions.
    Aws,
    /// `aws-cn`: the regions whose names start with `cn-`.
    China,
    /// `aws-us-gov`: the regions whose names start with `us-gov-`.
    GovCloud,
}

impl Region {
    /// The partition that the region is in, going by its name.
    pub fn partition(&self) -> Partition {
        match &self.0 {
            name if name.starts_with("cn-") => Partition::China,
            name if name.starts_with("us-gov-") => Partition::GovCloud,
            _ => Partition::Aws,
        }
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The partition as an ARN spells it.
impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Aws => "aws",
            Self::China => "aws-cn",
            Self::GovCloud => "aws-us-gov",
        })
    }
}
