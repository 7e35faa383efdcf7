//! ARNs: their form, and whether they are where the cluster is.

use super::spec::SpecChecks;
use super::text;
use super::text::{is_account, way_out};
use crate::finding::KeyPath;
use crate::finding::offline::{INVALID_ID, OUT_OF_PLACE};
use crate::suggest::quoted;

/// The fields of an ARN. IAM User Guide, "Amazon Resource Names (ARNs)".
pub struct Arn<'a> {
    pub partition: &'a str,
    pub service: &'a str,
    pub region: &'a str,
    pub account: &'a str,
    pub resource: &'a str,
}

impl<'a> Arn<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let parts: Vec<_> = text.splitn(6, ':').collect();
        let ["arn", partition, service, region, account, resource] = parts[..] else { return None };
        Some(Self { partition, service, region, account, resource })
    }
}

/// A kind of ARN that a key takes.
pub struct ArnKind {
    /// Follows "the ARN of".
    what: &'static str,
    service: &'static str,
    regional: bool,
    /// What its last part may start with. The first is the example.
    resources: &'static [&'static str],
}

pub const ROLE: ArnKind = ArnKind { what: "a role", service: "iam", regional: false, resources: &["role/"] };
pub const PRINCIPAL: ArnKind =
    ArnKind { what: "a role or user", resources: &["role/", "user/", "root"], ..ROLE };
pub const POLICY: ArnKind = ArnKind { what: "a policy", resources: &["policy/"], ..ROLE };
pub const ACCESS_POLICY: ArnKind = ArnKind {
    what: "an access policy",
    service: "eks",
    regional: false,
    resources: &["cluster-access-policy/"],
};
pub const KEY: ArnKind =
    ArnKind { what: "a KMS key", service: "kms", regional: true, resources: &["key/", "alias/"] };
pub const TARGET_GROUP: ArnKind = ArnKind {
    what: "a target group",
    service: "elasticloadbalancing",
    regional: true,
    resources: &["targetgroup/"],
};

impl ArnKind {
    fn fits(&self, arn: &Arn) -> bool {
        let is_policy = self.resources[0].ends_with("policy/");
        let name = arn.resource.rsplit('/').next().unwrap_or_default();
        arn.service == self.service
            && arn.region.is_empty() != self.regional
            && (is_account(arn.account) || (is_policy && arn.account == "aws"))
            && self.resources.iter().any(|start| arn.resource.starts_with(start))
            && arn.resource.bytes().all(|byte| byte.is_ascii_graphic())
            && text::IAM.fits(name)
    }
}

impl SpecChecks<'_> {
    /// The ARN's parts, if it has the right form.
    pub fn arn<'t>(&mut self, text: &'t str, kind: &ArnKind, path: KeyPath) -> Option<Arn<'t>> {
        let own = &self.cluster.target.region;
        let partition = own.partition().to_string();
        let Some(arn) = Arn::parse(text).filter(|arn| kind.fits(arn)) else {
            let region = if kind.regional { own.0.as_str() } else { "" };
            let help = format!(
                "It looks like `arn:{partition}:{}:{region}:111122223333:{}NAME`.",
                kind.service, kind.resources[0]
            );
            let message = format!("{} is not the ARN of {}", quoted(text), kind.what);
            self.advise(INVALID_ID, path, message, way_out(text, help));
            return None;
        };
        if arn.partition != partition {
            self.wrong_partition(text, path);
        } else if kind.regional && arn.region != own.0 {
            self.report(
                OUT_OF_PLACE,
                path,
                format!("{} is not in the cluster's region, {own}", quoted(text)),
            );
        }
        Some(arn)
    }

    pub fn wrong_partition(&mut self, text: &str, path: KeyPath) {
        let region = &self.cluster.target.region;
        let message = format!("{} is not in the partition of {region}", quoted(text));
        self.advise(
            OUT_OF_PLACE,
            path,
            message,
            format!("ARNs there start with `arn:{}:`.", region.partition()),
        );
    }

    /// A role that is passed to AWS, which takes only one of the cluster's own account. For nodes: EKS User
    /// Guide, "Create access entries". For pods: EKS API Reference, "CreatePodIdentityAssociation".
    pub fn own_role(&mut self, text: &str, path: KeyPath) {
        let wanted = self.cluster.account.as_deref().filter(|account| is_account(account));
        if let Some((arn, account)) = self.arn(text, &ROLE, path.clone()).zip(wanted)
            && arn.account != account
        {
            self.report(
                OUT_OF_PLACE,
                path,
                format!("{} is not in the cluster's account, {account}", quoted(text)),
            );
        }
    }
}
