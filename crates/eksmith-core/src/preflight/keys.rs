//! KMS keys, for secrets and for node volumes.

use super::policy::may_allow;
use super::{Judge, Key};
use crate::finding::{Finding, KeyPath, account};
use crate::model::{NodeGroup, Volume};
use crate::stack::Kind;

/// What Auto Scaling does with a key when it launches an instance.
const LAUNCH_ACTIONS: [&str; 2] = ["kms:CreateGrant", "kms:GenerateDataKeyWithoutPlaintext"];

impl<'a> Judge<'a> {
    pub(super) fn secrets_key(&mut self) {
        let key = self.cluster.control_plane.as_ref().and_then(|plane| plane.secrets_key.as_deref());
        if let Some(id) = key.filter(|_| self.creates(Kind::Cluster)) {
            self.usable_key(id, "KMS key", &KeyPath::of("controlPlane.secretsKey"));
        }
    }

    pub(super) fn volume_keys(&mut self, group: &NodeGroup, at: &KeyPath) {
        self.volume_key(&group.volume, &at.keys("volume.kmsKey"));
        for (device, volume) in &group.extra_volumes {
            self.volume_key(volume, &at.keys("extraVolumes").name(device).keys("kmsKey"));
        }
    }

    fn volume_key(&mut self, volume: &Volume, at: &KeyPath) -> Option<()> {
        let survey = self.survey;
        let (id, noun) = match &volume.kms_key {
            Some(id) => (id, "KMS key"),
            None if volume.encrypted || *self.ask(&survey.volumes_always_encrypted, (), at)? => {
                (self.ask(&survey.default_volume_key, (), at)?, "the account's default EBS key")
            }
            None => return None,
        };
        // AWS makes its own key at first use, and it needs no policy.
        if id.ends_with("alias/aws/ebs") {
            return None;
        }
        let key = self.usable_key(id, noun, at).filter(|key| !key.aws_managed)?;

        let account = &self.facts.live.caller.account;
        let partition = self.cluster.target.region.partition();
        let roles =
            format!("arn:{partition}:iam::{account}:role/aws-service-role/autoscaling.amazonaws.com/");
        let role = format!("{roles}AWSServiceRoleForAutoScaling");
        let is_ours = key.arn.split(':').nth(4) == Some(account);
        // Naming the account is not enough, since the role's own policy grants nothing on keys.
        if is_ours {
            let policy = self.ask(&survey.key_policies, &key.arn, at)?;
            if LAUNCH_ACTIONS.iter().all(|action| may_allow(policy, "AWS", |name| name == role, action)) {
                return None;
            }
        }
        if !self.ask(&survey.key_grantees, &key.arn, at)?.contains(&role) {
            let message = format!(
                "{noun} `{id}` does not admit Auto Scaling, so every instance would end just after launch"
            );
            let help = if is_ours {
                format!(
                    "In the key's policy, allow {role} kms:Encrypt, kms:Decrypt, kms:ReEncrypt*, \
                     kms:GenerateDataKey*, kms:DescribeKey and kms:CreateGrant."
                )
            } else {
                format!("The key is another account's, so create a grant on it for {role}.")
            };
            self.add(Finding::new(account::KEY_POLICY, at.clone(), message).help(help));
        }
        None
    }

    fn usable_key(&mut self, id: &str, noun: &str, at: &KeyPath) -> Option<&'a Key> {
        let key = self.find(&self.survey.keys, noun, id, at)?;
        let fault = match key.state.as_str() {
            _ if !key.symmetric => "is not a symmetric encryption key".into(),
            "Enabled" | "Updating" => return Some(key),
            state => format!("is in the state {state}"),
        };
        self.report(account::KEY_UNFIT, at, format!("{noun} `{id}` {fault}"));
        None
    }
}
