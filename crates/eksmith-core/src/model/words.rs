//! How a spec spells the members of each closed set.

use super::{
    Architecture, GroupKind, IpFamily, Nat, NodeSecurityGroup, Os, ResolveConflicts, Strategy, Support,
    TaintEffect, Variant, Via,
};

/// A member of a closed set, which a spec writes as one word.
pub trait Word: Copy + PartialEq {
    /// Every member, with its spelling.
    fn words() -> Vec<(&'static str, Self)>;

    /// This member's spelling.
    fn word(self) -> &'static str {
        Self::words().into_iter().find(|(_, member)| *member == self).map_or("", |(word, _)| word)
    }

    /// The member that is spelt so.
    fn from_word(text: &str) -> Option<Self> {
        Self::words().into_iter().find(|(word, _)| *word == text).map(|(_, member)| member)
    }
}

macro_rules! words {
    ($($set:ident { $($member:ident = $word:literal),* $(,)? })*) => {$(
        impl $crate::model::Word for $set {
            fn words() -> Vec<(&'static str, Self)> {
                vec![$(($word, Self::$member)),*]
            }
        }
    )*};
}
pub(crate) use words;

words! {
    Architecture { X86_64 = "x86_64", Arm64 = "arm64" }
    GroupKind { Managed = "managed", SelfManaged = "selfManaged" }
    IpFamily { Ipv4 = "ipv4", Ipv6 = "ipv6" }
    Nat { Single = "single", PerZone = "perZone", None = "none" }
    NodeSecurityGroup { Cluster = "cluster", Separate = "separate" }
    Os {
        Al2023 = "al2023", Al2 = "al2", Bottlerocket = "bottlerocket",
        Windows2019 = "windows2019", Windows2022 = "windows2022", Windows2025 = "windows2025",
    }
    ResolveConflicts { Preserve = "preserve", Overwrite = "overwrite", None = "none" }
    Strategy { Rolling = "rolling", Eks = "eks", BlueGreen = "blueGreen", CloudFormation = "cloudFormation" }
    Support { Standard = "standard", Extended = "extended" }
    Variant { Standard = "standard", Nvidia = "nvidia", Neuron = "neuron", Core = "core", Full = "full" }
    Via { PodIdentity = "podIdentity", Irsa = "irsa" }
}

impl Word for TaintEffect {
    fn words() -> Vec<(&'static str, Self)> {
        Self::ALL.map(|effect| (effect.kubernetes(), effect)).into()
    }
}
