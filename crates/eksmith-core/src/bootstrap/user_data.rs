use std::fmt::Debug;

use crate::cfn::ClusterAttribute;
use crate::cfn::names;

/// A launch template's user data, before base64.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UserData {
    /// To be joined with nothing between. Empty: the group needs no user data.
    pub pieces: Vec<Piece>,
}

/// Literal text, or a value that only AWS knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// ASCII, and never holds `{{resolve:`, which CloudFormation would take for its own.
    Text(String),
    /// A value of the live cluster, which reaches the template as a parameter.
    Cluster(ClusterAttribute),
    /// The name of the group's stack.
    StackName,
}

/// A value that only AWS knows. None of them needs quoting in any format.
#[derive(Clone, Copy)]
pub(super) enum Blank {
    Endpoint,
    CertificateAuthority,
    ServiceCidr,
    DnsAddress,
    StackName,
}

/// For each [`Blank`] in order: its piece, a sample, and the most bytes that it takes.
const BLANKS: [(Piece, &str, usize); 5] = [
    (Piece::Cluster(ClusterAttribute::Endpoint), "https://cluster.example.invalid", 128),
    // Two certificates, while the authority rotates.
    (Piece::Cluster(ClusterAttribute::CertificateAuthority), "c2FtcGxlIGNlcnRpZmljYXRl", 3_072),
    (Piece::Cluster(ClusterAttribute::ServiceCidr), "172.20.0.0/16", 43),
    (Piece::Cluster(ClusterAttribute::DnsAddress), "172.20.0.10", 39),
    (Piece::StackName, "sample-stack", 128),
];

impl UserData {
    /// The text, with sample values for what only AWS knows.
    pub fn sample(&self) -> String {
        self.pieces.iter().map(|piece| piece.stand_in().0).collect()
    }

    /// The most bytes that it can take once AWS has filled it in.
    pub(super) fn longest(&self) -> usize {
        self.pieces.iter().map(|piece| piece.stand_in().1).sum()
    }
}

impl Piece {
    fn stand_in(&self) -> (&str, usize) {
        match self {
            Self::Text(text) => (text, text.len()),
            _ => BLANKS.iter().find(|blank| blank.0 == *self).map_or(("", 0), |blank| (blank.1, blank.2)),
        }
    }
}

/// Words that stand for blanks while a document is written, so that renderers deal in plain strings.
pub(super) struct Blanks {
    mark: String,
}

impl Blanks {
    /// The words hold a digest of `input`, so no text within `input` can be mistaken for one.
    pub fn absent_from(input: impl Debug) -> Self {
        Self { mark: format!("X{}X", names::digest(format!("{input:?}"), 32)) }
    }

    pub fn word(&self, blank: Blank) -> String {
        format!("{}{}", self.mark, blank as usize)
    }

    /// Cuts a finished document at its blanks.
    pub fn cut(&self, document: &str) -> UserData {
        let mut stretches = document.split(&self.mark);
        let mut pieces = Vec::from_iter(stretches.next().map(|text| Piece::Text(text.into())));
        for stretch in stretches {
            let blank = usize::from(stretch.as_bytes()[0] - b'0');
            pieces.extend([BLANKS[blank].0.clone(), Piece::Text(stretch[1..].into())]);
        }
        pieces.retain(|piece| *piece != Piece::Text(String::new()));
        UserData { pieces }
    }
}
