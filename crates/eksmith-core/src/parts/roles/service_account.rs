//! Roles for pods, by Pod Identity or IRSA, and the OIDC provider that IRSA needs.

use serde_json::{Value, json};

use super::iam;
use super::iam::{RolePurpose, Trust};
use crate::cfn::{ClusterAttribute, Expr, Kind, Part, Shared, Stack, Template, output, properties};
use crate::model::{Cluster, Role, ServiceAccount, Via};
use crate::parts::{KubeObject, objects};

const ROLE_ARN_SLOT: &str = "@eksmith:RoleArn@";
const AUDIENCE: &str = "sts.amazonaws.com";

pub fn oidc(cluster: &Cluster, spec: &Value) -> Stack {
    let mut t = Template::new(cluster, spec, Kind::Oidc);
    t.settings.record("oidc");
    t.wait_for(Kind::Cluster);
    let url = Expr::concat(["https://".into(), t.cluster_attribute(ClusterAttribute::OidcIssuer)]);
    let properties = properties! { "Url": url => Replace, "ClientIdList": [AUDIENCE] => InPlace };
    let provider = t.tagged("Provider", "IAM::OIDCProvider", properties);
    t.output(output::PROVIDER_ARN, provider);
    if cluster.target.attach.is_some() {
        t.share("Provider", Shared::OidcProvider);
    }
    t.finish()
}

pub fn stack(cluster: &Cluster, spec: &Value, key: &str, account: &ServiceAccount) -> Stack {
    let mut t = Template::new(cluster, spec, Part::named(Kind::ServiceAccount, key));
    t.settings.record_named("serviceAccounts", key);
    t.user_tags.extend(account.tags.clone());
    t.wait_for(Kind::Cluster);
    let role = match (account.via, &account.role) {
        (Via::PodIdentity, role) => {
            let role = t.role_or_given("Role", role, RolePurpose::default());
            t.associate(&role, &account.namespace, &account.name);
            role
        }
        (Via::Irsa, Role::Defined(definition)) => {
            t.wait_for(Kind::Oidc);
            let trust = web_identity(&mut t, account);
            t.role("Role", definition, RolePurpose { trust, ..RolePurpose::default() })
        }
        (Via::Irsa, Role::Existing { arn }) => {
            t.wait_for(Kind::Oidc);
            // The stack only records the role, but must have a resource (CloudFormation User Guide, "Template
            // anatomy"). This one is nothing in AWS.
            t.resource("Record", "CloudFormation::WaitConditionHandle", properties! {});
            arn.into()
        }
    };
    t.output(output::ROLE_ARN, role);
    t.finish()
}

/// The provider is named by its issuer and not by our stack's output, since it may be someone else's. The
/// conditions, and the annotation below, are from EKS User Guide, "Grant Kubernetes workloads access to AWS
/// using Kubernetes Service Accounts".
fn web_identity(t: &mut Template, account: &ServiceAccount) -> Trust {
    let issuer = t.cluster_attribute(ClusterAttribute::OidcIssuer);
    let subject = json!(format!("system:serviceaccount:{}:{}", account.namespace, account.name));
    Trust::Text(vec![
        r#"{"Effect":"Allow","Action":"sts:AssumeRoleWithWebIdentity","Principal":{"Federated":""#.into(),
        iam::arn(&t.cluster.target, "iam", "oidc-provider/"),
        issuer.clone(),
        r#""},"Condition":{"StringEquals":{""#.into(),
        issuer.clone(),
        format!(r#":aud":"{AUDIENCE}",""#).into(),
        issuer,
        format!(r#":sub":{subject}}}}}}}"#).into(),
    ])
}

/// Pod Identity needs nothing in the cluster, and IRSA an annotation.
pub fn object(cluster: &Cluster, key: &str, account: &ServiceAccount) -> Option<KubeObject> {
    if account.via != Via::Irsa || account.role_only {
        return None;
    }
    let (arn, origin) = match &account.role {
        Role::Existing { arn } => (arn.as_str(), Value::Null),
        Role::Defined(role) => (ROLE_ARN_SLOT, json!([role.name, role.path])),
    };
    let mut annotations = account.annotations.clone();
    annotations.insert("eks.amazonaws.com/role-arn".into(), arn.into());
    let manifest = json!({
        "apiVersion": "v1",
        "kind": "ServiceAccount",
        "metadata": {
            "namespace": account.namespace,
            "name": account.name,
            "labels": account.labels,
            "annotations": annotations,
        },
    });
    let object = objects::object(&cluster.target, Part::named(Kind::ServiceAccount, key), manifest, &origin);
    Some(object.filled(ROLE_ARN_SLOT, output::ROLE_ARN))
}
