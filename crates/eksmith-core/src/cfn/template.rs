//! Builds one stack: its template, and where each parameter's value comes from.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::settings::Settings;
use super::{
    CREATING, ClusterAttribute, Expr, FORMAT, Input, OnChange, Part, Properties, Rules, Shared, Stack,
    output, seal, tags,
};
use crate::model::{Cluster, Pairs, Subnets};

pub struct Template<'a> {
    pub cluster: &'a Cluster,
    pub settings: Settings<'a>,
    pub shared: Option<Shared>,
    /// May name parts that this cluster does not have; `parts::units` drops those.
    pub after: Vec<Part>,
    /// The user's tags, for every resource that takes any.
    pub user_tags: Pairs,
    /// What goes on record beside the settings, such as [`crate::cfn::ASG_TAGS`].
    pub records: Map<String, Value>,
    part: Part,
    inputs: BTreeMap<String, Input>,
    parameters: Map<String, Value>,
    conditions: Map<String, Value>,
    resources: Map<String, Value>,
    outputs: Map<String, Value>,
    rules: Rules,
}

impl<'a> Template<'a> {
    /// `spec` is [`Cluster::to_spec`].
    pub fn new(cluster: &'a Cluster, spec: &'a Value, part: impl Into<Part>) -> Self {
        let mut settings = Settings::new(spec);
        settings.record("tags");
        Self {
            cluster,
            settings,
            shared: None,
            after: Vec::new(),
            user_tags: cluster.tags.clone(),
            records: Map::new(),
            part: part.into(),
            inputs: BTreeMap::new(),
            parameters: Map::new(),
            conditions: Map::new(),
            resources: Map::new(),
            outputs: Map::new(),
            rules: Rules::default(),
        }
    }

    pub fn wait_for(&mut self, part: impl Into<Part>) {
        self.after.push(part.into());
    }

    pub fn parameter(&mut self, name: impl Into<String>, input: Input) -> Expr {
        self.declare(name.into(), input, json!({"Type": "String"}))
    }

    pub fn parameter_or(&mut self, name: &str, input: Input, default: Option<impl ToString>) -> Expr {
        match default {
            Some(text) => {
                self.declare(name.into(), input, json!({"Type": "String", "Default": text.to_string()}))
            }
            None => self.parameter(name, input),
        }
    }

    /// A parameter whose property is left out while it is empty.
    pub fn optional_parameter(
        &mut self,
        name: &str,
        condition: &'static str,
        input: Input,
        default: &str,
    ) -> Expr {
        let value = self.parameter_or(name, input, Some(default));
        self.conditions.insert(condition.into(), json!({"Fn::Not": [{"Fn::Equals": [value, ""]}]}));
        Expr::When(condition, Box::new(value))
    }

    /// Keeps with the stack what its image or version was chosen for. The output puts the parameter to use.
    /// `rule` is that of the pinned property.
    pub fn record_pin(&mut self, rule: OnChange) {
        self.rules.outputs.push((output::PINNED_FOR, rule));
        let purpose = self.parameter_or(output::PINNED_FOR, Input::PinnedFor, Some(""));
        // It is assumed that CloudFormation refuses an output that is empty.
        self.conditions.insert("IsPinned".into(), json!({"Fn::Not": [{"Fn::Equals": [purpose, ""]}]}));
        self.outputs.insert(output::PINNED_FOR.into(), json!({"Condition": "IsPinned", "Value": purpose}));
    }

    /// A property that is sent while the stack is created, and left out from then on.
    pub fn only_at_creation(&mut self, value: Expr) -> Expr {
        self.while_creating_is(true, "IsCreating", value)
    }

    /// A property that is left out while the stack is created, and sent from then on.
    pub fn only_in_updates(&mut self, value: Expr) -> Expr {
        self.while_creating_is(false, "IsUpdating", value)
    }

    fn while_creating_is(&mut self, wanted: bool, condition: &'static str, value: Expr) -> Expr {
        let creating = self.parameter_or(CREATING, Input::Creating, Some(true));
        self.conditions.insert(condition.into(), json!({"Fn::Equals": [creating, wanted.to_string()]}));
        Expr::When(condition, Box::new(value))
    }

    fn declare(&mut self, name: String, input: Input, declaration: Value) -> Expr {
        self.parameters.insert(name.clone(), declaration);
        self.inputs.insert(name.clone(), input);
        Expr::Ref(name)
    }

    /// Another stack's output, as a parameter of the same name.
    pub fn output_of(&mut self, part: impl Into<Part>, key: &str) -> Expr {
        self.parameter(key, Input::Output { part: part.into(), key: key.into() })
    }

    pub fn cluster_attribute(&mut self, attribute: ClusterAttribute) -> Expr {
        let name = match attribute {
            ClusterAttribute::Endpoint => "ClusterEndpoint",
            ClusterAttribute::CertificateAuthority => "ClusterCertificateAuthority",
            ClusterAttribute::ServiceCidr => "ClusterServiceCidr",
            ClusterAttribute::DnsAddress => "ClusterDnsAddress",
            ClusterAttribute::SecurityGroupId => "ClusterSecurityGroupId",
            ClusterAttribute::VpcId => "ClusterVpcId",
            ClusterAttribute::OidcIssuer => "ClusterOidcIssuer",
        };
        self.parameter(name, Input::Cluster(attribute))
    }

    /// Records the keys that decide which subnets a tier has.
    pub fn record_subnet_tier(&mut self, subnets: &Subnets) {
        match subnets {
            Subnets::Private => self.settings.record_keys("network", &["zones", "privateSubnets"]),
            Subnets::Public => self.settings.record_keys("network", &["zones", "publicSubnets"]),
            Subnets::Ids(_) => {}
        }
    }

    /// Subnet ids joined by commas.
    pub fn subnet_text(&mut self, subnets: &Subnets, zones: &[String]) -> Expr {
        self.parameter("Subnets", Input::Subnets { subnets: subnets.clone(), zones: zones.to_vec() })
    }

    /// A list of subnet ids; a literal one if the spec settles it.
    pub fn subnets(&mut self, subnets: &Subnets, zones: &[String]) -> Value {
        match subnets {
            Subnets::Ids(ids) if zones.is_empty() => json!(ids),
            _ => json!(Expr::Split(Box::new(self.subnet_text(subnets, zones)))),
        }
    }

    /// Adds a resource, and gives the reference to it. `kind` is its type without `AWS::`. A property that is
    /// null, at any depth, is left out.
    pub fn resource(&mut self, id: impl Into<String>, kind: &str, properties: Properties) -> Expr {
        let Properties { mut value, rules } = properties;
        drop_nulls(&mut value);
        let id = id.into();
        if !rules.is_empty() {
            self.rules.resources.insert(id.clone(), rules);
        }
        let mut resource = json!({"Type": format!("AWS::{kind}")});
        resource["Properties"] = value;
        self.resources.insert(id.clone(), resource);
        Expr::Ref(id)
    }

    /// Adds a resource with the user's tags, which change in place.
    pub fn tagged(&mut self, id: impl Into<String>, kind: &str, properties: Properties) -> Expr {
        self.tagged_with(id, kind, properties, Pairs::new())
    }

    /// Adds a resource with tags of its own under the user's.
    pub fn tagged_with(
        &mut self,
        id: impl Into<String>,
        kind: &str,
        mut properties: Properties,
        mut all: Pairs,
    ) -> Expr {
        all.extend(self.user_tags.clone());
        // The CloudFormation schemas of these three ask for a value of at least one character.
        if matches!(kind, "EKS::Addon" | "EKS::FargateProfile" | "IAM::OIDCProvider") {
            all.retain(|_, value| !value.is_empty());
        }
        properties.value["Tags"] = tags::list(&all);
        self.resource(id, kind, properties)
    }

    /// Sets an attribute of a resource, such as `DependsOn`.
    pub fn set(&mut self, id: &str, attribute: &str, value: impl Serialize) {
        self.resources[id][attribute] = json!(value);
    }

    /// Marks the stack's one resource as something that others may have made or may use. It outlives the stack.
    pub fn share(&mut self, id: &str, shared: Shared) {
        self.set(id, "DeletionPolicy", "Retain");
        self.set(id, "UpdateReplacePolicy", "Retain");
        self.shared = Some(shared);
    }

    pub fn output(&mut self, key: impl Into<String>, value: impl Into<Expr>) {
        self.outputs.insert(key.into(), json!({"Value": value.into()}));
    }

    pub fn finish(mut self) -> Stack {
        self.output(output::FORMAT, FORMAT.to_string());
        let target = &self.cluster.target;
        let mut template = json!({
            "AWSTemplateFormatVersion": "2010-09-09",
            "Description": format!("{} of the EKS cluster {}, by eksmith", self.part, target.name),
            "Metadata": {"eksmith": {"settings": self.settings.into_pairs()}},
        });
        for (name, record) in self.records {
            template["Metadata"]["eksmith"][name] = record;
        }
        let sections = [
            ("Parameters", self.parameters),
            ("Conditions", self.conditions),
            ("Resources", self.resources),
            ("Outputs", self.outputs),
        ];
        for (name, section) in sections.into_iter().filter(|(_, section)| !section.is_empty()) {
            template[name] = Value::Object(section);
        }
        seal(&mut template);

        let mut tags = self.cluster.tags.clone();
        // CloudFormation refuses a stack tag with no value. CloudFormation API Reference, "Tag".
        tags.retain(|_, value| !value.is_empty());
        tags.extend(tags::ownership(target, &self.part));
        self.after.sort();
        self.after.dedup();
        Stack {
            part: self.part,
            template: Arc::new(template),
            rules: self.rules,
            inputs: self.inputs,
            after: self.after,
            tags,
            shared: self.shared,
        }
    }
}

/// A list or a map, unless it is empty.
pub fn unless_empty<T>(items: T) -> Option<T>
where
    for<'a> &'a T: IntoIterator,
{
    let empty = (&items).into_iter().next().is_none();
    (!empty).then_some(items)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => map.retain(|_, inner| {
            drop_nulls(inner);
            !inner.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
