//! The settings whose change calls for a check.

/// A key of the spec, with all that lies under it.
#[derive(Clone, Copy, Debug)]
pub enum Setting<'a> {
    Group(GroupSetting),
    AutoMode,
    Endpoint,
    Support,
    ControlPlaneSecurityGroups,
    ControlPlaneSubnets,
    PrivateSubnets,
    PublicSubnets,
    PodSubnets,
    /// How the role of this service account reaches its pods.
    Via(&'a str),
}

/// The keys of a group that can change while its nodes stay. Any other that a check cares for renews the group.
#[derive(Clone, Copy, Debug)]
pub enum GroupSetting {
    InstanceTypes,
    Ssh,
    TargetGroups,
}

impl Setting<'_> {
    /// Whether a key in a stack's record of settings is this one or lies under it.
    pub fn holds(self, recorded: &str) -> bool {
        recorded.strip_prefix(&self.key()).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// As stacks record it. A group's stack records the group's own keys with nothing before them.
    fn key(self) -> String {
        let fixed = match self {
            Self::Group(GroupSetting::InstanceTypes) => "instanceTypes",
            Self::Group(GroupSetting::Ssh) => "ssh",
            Self::Group(GroupSetting::TargetGroups) => "targetGroups",
            Self::AutoMode => "autoMode",
            Self::Endpoint => "controlPlane.endpoint",
            Self::Support => "controlPlane.support",
            Self::ControlPlaneSecurityGroups => "controlPlane.securityGroups",
            Self::ControlPlaneSubnets => "controlPlane.subnets",
            Self::PrivateSubnets => "network.privateSubnets",
            Self::PublicSubnets => "network.publicSubnets",
            Self::PodSubnets => "network.podSubnets",
            Self::Via(account) => return format!("serviceAccounts.{account}.via"),
        };
        fixed.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_name_is_never_taken_for_a_setting() {
        let ssh = Setting::Group(GroupSetting::Ssh);
        assert!(ssh.holds("ssh") && ssh.holds("ssh.cidrs"));
        assert!(!["labels.ssh", "asgTags.ssh.key", "sshd"].iter().any(|key| ssh.holds(key)));
        assert!(!Setting::Via("a/b").holds("serviceAccounts.a/b.labels.via"));
    }
}
