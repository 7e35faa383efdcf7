//! Whether Auto Scaling may use the keys of a group's volumes.

use crate::finding::account::KEY_POLICY;
use crate::finding::{Finding, KeyPath};
use crate::model::{NodeGroup, Volume};
use crate::parts::checking::account::AccountChecks;
use crate::parts::roles::trust::may_allow;

/// What Auto Scaling does with a key when it launches an instance. Auto Scaling User Guide, "Required AWS KMS
/// key policy for use with encrypted volumes", which has the rules below too.
const LAUNCH_ACTIONS: [&str; 2] = ["kms:CreateGrant", "kms:GenerateDataKeyWithoutPlaintext"];

impl<'a> AccountChecks<'a> {
    pub fn volume_keys(&mut self, group: &NodeGroup, at: &KeyPath) {
        self.volume_key(&group.volume, &at.keys("volume.kmsKey"));
        for (device, volume) in &group.extra_volumes {
            self.volume_key(volume, &at.keys("extraVolumes").name(device).keys("kmsKey"));
        }
    }

    fn volume_key(&mut self, volume: &Volume, at: &KeyPath) -> Option<()> {
        let survey = &self.facts.survey;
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
            self.add(Finding::new(KEY_POLICY, at.clone(), message).help(help));
        }
        None
    }
}
