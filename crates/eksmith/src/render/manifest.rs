//! What it takes to deploy the templates of `synth` by other means.

use std::collections::{BTreeMap, BTreeSet};

use eksmith_core::cfn::names;
use eksmith_core::cfn::{FORMAT, Input, Part, Stack};
use eksmith_core::model::{Cluster, Subnets};
use eksmith_core::synth::KubeObject;
use eksmith_core::{catalog, synth};
use serde_json::{Value, json};

/// What follows a stack's name in the name of its file.
pub const TEMPLATE_SUFFIX: &str = ".template.json";

type Names<'a> = BTreeMap<&'a Part, String>;

/// The name of a stack's file.
pub fn template_file(stack_name: &str) -> String {
    [stack_name, TEMPLATE_SUFFIX].concat()
}

/// The stacks in an order that they can be deployed in, and the Kubernetes objects that go with them.
pub fn of(cluster: &Cluster, stacks: &[Stack]) -> Value {
    let target = &cluster.target;
    // A name takes a hash to make, and most are needed many times.
    let names: Names =
        stacks.iter().map(|stack| (&stack.part, names::stack(target, &stack.part, 1))).collect();
    let stack = |stack: &Stack| {
        let after: BTreeSet<_> = stack.needs().filter_map(|part| names.get(&part)).collect();
        let mut entry = json!({
            "name": names[&stack.part],
            "part": stack.part,
            "template": template_file(&names[&stack.part]),
            "after": after,
            "tags": stack.tags,
            "onlyIfAbsent": stack.shared.is_some(),
        });
        // `json!` would copy what is a value already.
        entry["parameters"] = sources(cluster, &names, &stack.part, &stack.inputs);
        entry
    };
    let object = |object: KubeObject| {
        json!({
            "after": names::stack(target, &object.part, 1),
            "placeholders": sources(cluster, &names, &object.part, &object.fill),
            "object": object.manifest,
        })
    };
    // An attached spec need not name its version, so the manifest says which the objects were made for.
    let version = cluster.version.unwrap_or(catalog::NEWEST);
    let objects: Vec<_> = synth::kube_objects(cluster, version).into_iter().map(object).collect();
    let mut manifest = json!({
        "format": FORMAT,
        "cluster": target.name,
        "region": target.region,
        "kubernetes": {"version": version},
    });
    manifest["stacks"] = stacks.iter().map(stack).collect();
    manifest["kubernetes"]["objects"] = objects.into();
    manifest
}

fn sources(cluster: &Cluster, names: &Names, part: &Part, inputs: &BTreeMap<String, Input>) -> Value {
    inputs.iter().map(|(name, input)| (name.as_str(), source(cluster, names, part, input))).collect()
}

/// Where a parameter's value comes from.
fn source(cluster: &Cluster, names: &Names, part: &Part, input: &Input) -> Value {
    let image = || {
        let group = cluster.node_groups.get(&part.key)?;
        group.image_flavour().zip(group.version.or(cluster.version))
    };
    match input {
        Input::Output { part, key } => {
            json!({"from": "stackOutput", "stack": names[part], "output": key})
        }
        Input::Cluster(attribute) => json!({"from": "cluster", "attribute": attribute}),
        Input::Version => json!({"from": "kubernetesVersion"}),
        Input::ZoneId(index) => json!({"from": "zoneId", "zone": index + 1}),
        Input::ZoneName(index) => json!({"from": "zoneName", "zone": index + 1}),
        Input::ZoneOfSubnet(subnet) => json!({"from": "zoneOfSubnet", "subnet": subnet}),
        Input::Subnets { subnets, zones } => {
            let subnets = match subnets {
                Subnets::Private => json!("private"),
                Subnets::Public => json!("public"),
                Subnets::Ids(ids) => json!(ids),
            };
            json!({"from": "subnetIds", "subnets": subnets, "zones": zones})
        }
        Input::ImageId => {
            json!({"from": "imageId", "ssmParameter": image().map(|(flavour, version)| flavour.image_parameter(version))})
        }
        Input::ReleaseVersion => {
            json!({"from": "imageRelease", "ssmParameter": image().and_then(|(flavour, version)| flavour.release_parameter(version))})
        }
        Input::AddonVersion => json!({"from": "addonVersion"}),
        Input::PackageKey => json!({"from": "lambdaPackageKey"}),
        Input::DesiredSize => json!({"from": "desiredSize", "note": "on an update, the group's live size"}),
        Input::Generation => {
            json!({"from": "generation", "note": "1, and one more for each replacement of the group"})
        }
        Input::Creating => {
            json!({"from": "creating", "note": "true to create the stack, and false to update it"})
        }
        Input::PinnedFor => json!({"from": "default"}),
        Input::Unknown(what) => json!({"from": "you", "note": what}),
    }
}
