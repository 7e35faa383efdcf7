//! Just enough of IAM's policy language to tell that a trust or key policy cannot work.

use serde_json::Value;

/// Whether the policy may let a principal of this kind (`Service`, `AWS` or `Federated`) do an action.
///
/// Conditions are taken to hold for an `Allow` and not for a `Deny`, so `false` is certain.
pub fn may_allow(policy: &Value, kind: &str, is_principal: impl Fn(&str) -> bool, action: &str) -> bool {
    let names = |principals: &Value| {
        principals == "*"
            || texts(&principals["AWS"]).any(|name| name == "*")
            || texts(&principals[kind]).any(&is_principal)
    };
    let covers = |actions: &Value| texts(actions).any(|pattern| glob(pattern, action));
    let applies = |statement: &&Value| {
        statement.get("NotPrincipal").map_or_else(|| names(&statement["Principal"]), |others| !names(others))
            && statement
                .get("NotAction")
                .map_or_else(|| covers(&statement["Action"]), |others| !covers(others))
    };
    let statements = || one_or_many(&policy["Statement"]).iter().filter(applies);
    statements().any(|statement| statement["Effect"] == "Allow")
        && !statements().any(|statement| statement["Effect"] == "Deny" && statement["Condition"].is_null())
}

/// The services that a trust policy names.
pub fn trusted_services(policy: &Value) -> Vec<&str> {
    let allowing =
        one_or_many(&policy["Statement"]).iter().filter(|statement| statement["Effect"] == "Allow");
    allowing.flat_map(|statement| texts(&statement["Principal"]["Service"])).collect()
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    one_or_many(value).iter().filter_map(Value::as_str)
}

/// Actions match without regard to case, with `*` for any run of characters and `?` for one. IAM User Guide,
/// "IAM JSON policy elements: Action".
fn glob(pattern: &str, action: &str) -> bool {
    let action = action.as_bytes();
    // Whether the pattern so far can match the first so many characters.
    let mut matched: Vec<bool> = (0..=action.len()).map(|length| length == 0).collect();
    for symbol in pattern.bytes() {
        let before = std::mem::replace(&mut matched, vec![false; action.len() + 1]);
        matched[0] = before[0] && symbol == b'*';
        for (at, letter) in action.iter().enumerate() {
            matched[at + 1] = match symbol {
                b'*' => before[at + 1] || matched[at],
                _ => before[at] && (symbol == b'?' || symbol.eq_ignore_ascii_case(letter)),
            };
        }
    }
    matched[action.len()]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn admits_ec2(statement: Value) -> bool {
        may_allow(&json!({"Statement": statement}), "Service", |name| name == "ec2", "sts:AssumeRole")
    }

    #[test]
    fn every_spelling_of_an_allow_counts() {
        for statement in [
            json!({"Effect": "Allow", "Principal": {"Service": "ec2"}, "Action": "sts:AssumeRole"}),
            json!([{"Effect": "Allow", "Principal": {"Service": ["ssm", "ec2"]}, "Action": ["STS:*role"]}]),
            json!({"Effect": "Allow", "Principal": "*", "Action": "sts:Assume?ole*"}),
            json!({"Effect": "Allow", "Principal": {"AWS": "*"}, "NotAction": "sts:TagSession"}),
            json!([
                {"Effect": "Allow", "Principal": {"Service": "ec2"}, "Action": "*"},
                {"Effect": "Deny", "Principal": "*", "Action": "*", "Condition": {"Bool": {"a": "true"}}},
            ]),
        ] {
            assert!(admits_ec2(statement.clone()), "{statement}");
        }
    }

    #[test]
    fn another_principal_another_action_or_a_plain_deny_does_not() {
        for statement in [
            json!(null),
            json!({"Effect": "Allow", "Principal": {"Service": "sns"}, "Action": "*"}),
            json!({"Effect": "Allow", "Principal": {"Federated": "ec2"}, "Action": "*"}),
            json!({"Effect": "Allow", "Principal": {"Service": "ec2"}, "Action": "sts:AssumeRoleWith*"}),
            json!({"Effect": "Allow", "NotPrincipal": {"Service": "ec2"}, "Action": "*"}),
            json!([
                {"Effect": "Allow", "Principal": {"Service": "ec2"}, "Action": "*"},
                {"Effect": "Deny", "Principal": "*", "Action": "sts:*"},
            ]),
        ] {
            assert!(!admits_ec2(statement.clone()), "{statement}");
        }
    }
}
