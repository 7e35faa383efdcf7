//! The ARNs of IAM roles and users.

/// The path of the roles that IAM Identity Center makes. Outside us-east-1 its region follows. The form is
/// assumed, and used only where IAM will not tell.
const SSO_PATH: &str = "/aws-reserved/sso.amazonaws.com/";

/// A role or user apart from its path, which plays no part in naming it.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Identity<'a> {
    /// As the ARN spells it, such as `aws` or `aws-cn`.
    pub partition: &'a str,
    /// The twelve digits of the account that has it.
    pub account: &'a str,
    /// False for a user.
    pub is_role: bool,
    /// The last part of the ARN. Two names that differ only in case are equal.
    pub name: &'a str,
}

/// Names are unique whatever their case (IAM User Guide, "IAM name requirements"), as in
/// [`names::identity`](crate::cfn::names::identity).
impl PartialEq for Identity<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.partition, self.account, self.is_role) == (other.partition, other.account, other.is_role)
            && self.name.eq_ignore_ascii_case(other.name)
    }
}

impl<'a> Identity<'a> {
    /// The role or user that an IAM ARN names.
    pub fn of(arn: &'a str) -> Option<Self> {
        let (partition, account, resource) = fields(arn, "iam")?;
        let (kind, name) = (resource.split_once('/')?.0, resource.rsplit_once('/')?.1);
        ["role", "user"].contains(&kind).then_some(Self { partition, account, is_role: kind == "role", name })
    }

    /// The role behind a session's ARN.
    pub fn of_session(arn: &'a str) -> Option<Self> {
        let (partition, account, resource) = fields(arn, "sts")?;
        let (name, _session) = resource.strip_prefix("assumed-role/")?.split_once('/')?;
        Some(Self { partition, account, is_role: true, name })
    }

    /// What a role's path starts with, going by its name alone.
    pub fn likely_path(&self) -> &'static str {
        if self.name.starts_with("AWSReservedSSO_") { SSO_PATH } else { "/" }
    }

    /// A role's ARN, if its path is no longer than the likely one.
    pub fn likely_arn(&self) -> String {
        format!("arn:{}:iam::{}:role{}{}", self.partition, self.account, self.likely_path(), self.name)
    }
}

fn fields<'a>(arn: &'a str, service: &str) -> Option<(&'a str, &'a str, &'a str)> {
    match arn.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", partition, of, "", account, resource] if of == service => {
            Some((partition, account, resource))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Identity;

    #[test]
    fn a_session_is_the_role_whatever_its_path() {
        let session = Identity::of_session("arn:aws-cn:sts::111122223333:assumed-role/deploy/a@b").unwrap();
        assert_eq!(Identity::of("arn:aws-cn:iam::111122223333:role/team/ci/deploy"), Some(session));
        assert_eq!(Identity::of("arn:aws-cn:iam::111122223333:role/Deploy"), Some(session));
        assert_ne!(Identity::of("arn:aws-cn:iam::111122223333:user/deploy"), Some(session));
        assert_eq!(session.likely_arn(), "arn:aws-cn:iam::111122223333:role/deploy");
        assert_eq!(Identity::of("arn:aws:iam::111122223333:root"), None);
        assert_eq!(Identity::of_session("arn:aws:sts::111122223333:federated-user/deploy"), None);
    }

    #[test]
    fn single_sign_on_roles_have_a_reserved_path() {
        let session = Identity::of_session("arn:aws:sts::1:assumed-role/AWSReservedSSO_Admin_1a/me").unwrap();
        assert_eq!(
            session.likely_arn(),
            "arn:aws:iam::1:role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Admin_1a"
        );
    }
}
