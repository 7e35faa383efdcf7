//! Every key of the spec takes effect or is refused. The keys come from the schema, so a new one fails here
//! until it has a value in samples.yaml, and does something with it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use eksmith_core::cfn::output;
use eksmith_core::finding::reading;
use eksmith_core::model::{Cluster, Version};
use eksmith_core::spec::{self, Source};
use eksmith_core::{plan, synth};
use serde_json::{Value, json};

use crate::account::{empty_account, with_outdated_groups};

static SAMPLES: LazyLock<Value> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("samples.yaml")).expect("samples.yaml"));

/// One step down a spec.
#[derive(Clone)]
enum Hop {
    Key(String),
    /// Into a list, as its only item.
    Item,
    /// Arrives in the section of this name.
    Section(String),
}

/// A key that takes something other than a section.
struct Leaf {
    way: Vec<Hop>,
    section: String,
    key: String,
}

impl Leaf {
    fn keys(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.way.iter().filter_map(|hop| if let Hop::Key(key) = hop { Some(key.as_str()) } else { None })
    }

    fn path(&self) -> String {
        Vec::from_iter(self.keys().chain([self.key.as_str()])).join(".")
    }

    fn sample(&self) -> &'static Value {
        let owners = self.keys().next_back().into_iter().chain([self.section.as_str()]);
        let mut samples = owners.map(|owner| &SAMPLES["keys"][format!("{owner}.{}", self.key)]);
        samples.find(|sample| !sample.is_null()).unwrap_or_else(|| panic!("{} has no sample", self.path()))
    }

    /// Makes the way to the key in a spec, with what each section on it needs. Gives the key's own section.
    fn prepare<'a>(&self, spec: &'a mut Value) -> &'a mut Value {
        let write = |section: &mut Value, settings: &Value| {
            for (key, value) in settings.as_object().into_iter().flatten() {
                section[key] = value.clone();
            }
        };
        let mut here = spec;
        for (index, hop) in self.way.iter().enumerate() {
            match hop {
                Hop::Key(key) => {
                    if index + 2 == self.way.len() {
                        write(here, &self.sample()["above"]);
                    }
                    here = &mut here[key];
                }
                Hop::Item => {
                    *here = json!([null]);
                    here = &mut here[0];
                }
                Hop::Section(name) if !here.is_object() => {
                    *here = json!({});
                    write(here, &SAMPLES["required"][name]);
                }
                Hop::Section(_) => {}
            }
        }
        write(here, &self.sample()["beside"]);
        here
    }
}

fn leaves() -> Vec<Leaf> {
    fn section(root: &Value, name: &str, schema: &Value, way: &[Hop], found: &mut Vec<Leaf>) {
        for (key, property) in schema["properties"].as_object().expect("a section has keys") {
            let forms = property["anyOf"].as_array().expect("a key has forms");
            if forms.iter().any(|form| form["$ref"].is_null() && form["type"] != "null") {
                found.push(Leaf { way: way.to_vec(), section: name.into(), key: key.clone() });
            }
            below(root, key, property, [way, &[Hop::Key(key.clone())]].concat(), found);
        }
    }
    fn below(root: &Value, key: &str, schema: &Value, way: Vec<Hop>, found: &mut Vec<Leaf>) {
        let then = |hop| [&way[..], &[hop]].concat();
        for form in schema["anyOf"].as_array().into_iter().flatten() {
            if let Some(pointer) = form["$ref"].as_str() {
                let name = pointer.rsplit('/').next().unwrap();
                section(
                    root,
                    name,
                    root.pointer(&pointer[1..]).unwrap(),
                    &then(Hop::Section(name.into())),
                    found,
                );
            }
            below(root, key, &form["items"], then(Hop::Item), found);
            let name = SAMPLES["names"][key].as_str().unwrap_or("unnamed");
            below(root, key, &form["additionalProperties"], then(Hop::Key(name.into())), found);
        }
    }
    let (root, mut found) = (spec::schema(), Vec::new());
    section(&root, "Spec", &root, &[], &mut found);
    // A list's one item may be written without the list, which is the same key again.
    let mut seen = BTreeSet::new();
    found.retain(|leaf| seen.insert(leaf.path()));
    found
}

fn load(spec: &Value) -> Option<Cluster> {
    let source = Source { name: "spec.yaml".into(), text: spec.to_string(), dir: Default::default() };
    let read = |path: &Path| {
        let text = SAMPLES["files"][path.to_str().unwrap()].as_str();
        text.map(String::from).ok_or_else(|| io::ErrorKind::NotFound.into())
    };
    let loaded = spec::load(vec![source], &read);
    // A section that nothing needs yet, such as a drainer without a self-managed group, is only warned of.
    loaded.cluster.filter(|_| loaded.findings.iter().all(|finding| finding.code != reading::UNUSED))
}

/// All that would be deployed.
fn deployed(cluster: &Cluster) -> impl PartialEq + use<> {
    let stacks = synth::stacks(cluster).into_iter().map(|stack| {
        (stack.part, stack.template["Resources"].clone(), stack.template["Parameters"].clone(), stack.inputs)
    });
    let asg_tags = cluster.node_groups.iter().map(|(key, group)| synth::asg_tags(cluster, key, group));
    let objects = synth::kube_objects(cluster, cluster.version.unwrap_or(Version { minor: 36 }));
    (Vec::from_iter(stacks), Vec::from_iter(asg_tags), objects)
}

/// What would be done and said by a first apply, and by one that replaces every group.
fn planned(cluster: &Cluster) -> impl PartialEq + use<> {
    let mut cluster = cluster.clone();
    let empty = empty_account(&mut cluster);
    [with_outdated_groups(&cluster, empty.clone()), empty].map(|facts| {
        let (mut plan, findings) = plan::apply(&cluster, &facts, &plan::Options::default());
        for step in &mut plan.steps {
            // These merely record the spec, and so change with any key.
            if let plan::Action::CreateStack(deployment) = &mut step.action {
                deployment.template["Metadata"].take();
                deployment.template["Outputs"][output::DIGEST].take();
                deployment.parameters.remove(output::PINNED_FOR);
            }
        }
        (plan.target, plan.steps, findings, facts.live.caller.check_account(&cluster))
    })
}

/// Sets each key to each of its sample values in each spec.
fn each_takes_effect_or_is_refused(specs: &[(String, Value)], chosen: impl Fn(&Leaf) -> bool) {
    let leaves: Vec<Leaf> = leaves().into_iter().filter(chosen).collect();
    assert!(leaves.len() > 50, "the schema's keys were not found");
    let mut dropped: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let mut never_seen: BTreeSet<String> = BTreeSet::new();
    let mut seen = BTreeSet::new();
    for (context, settings) in specs {
        let mut base = json!({"name": "demo", "region": "eu-west-1", "version": "1.36"});
        base.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        assert!(load(&base).is_some(), "{context} is refused as it is, so no key can be tried in it");
        let mut baselines = BTreeMap::new();
        for leaf in &leaves {
            let mut facts = leaf.sample()["fact"].as_array().into_iter().flatten();
            if facts.any(|part| context.contains(part.as_str().unwrap())) {
                continue;
            }
            let mut spec = base.clone();
            let written = leaf.prepare(&mut spec)[&leaf.key].clone();
            let already = [&written, &leaf.sample()["already"][context]];
            let before = baselines
                .entry(spec.to_string())
                .or_insert_with(|| load(&spec).map(|old| (deployed(&old), old)));
            for value in
                leaf.sample()["values"].as_array().unwrap().iter().filter(|value| !already.contains(value))
            {
                let setting = format!("{}: {value}", leaf.path());
                let mut spec = base.clone();
                leaf.prepare(&mut spec)[&leaf.key] = value.clone();
                never_seen.insert(setting.clone());
                let (Some((old_deployed, old)), Some(new)) = (&before, load(&spec)) else { continue };
                if *old_deployed != deployed(&new)
                    || (leaf.sample()["plan"] == true && planned(old) != planned(&new))
                {
                    seen.insert(setting);
                } else {
                    dropped.entry(setting).or_default().push(context);
                }
            }
        }
    }
    never_seen.retain(|setting| !seen.contains(setting));
    let dropped = dropped.iter().map(|(setting, contexts)| format!("dropped in {contexts:?}: {setting}\n"));
    let faults: String =
        dropped.chain(never_seen.iter().map(|setting| format!("never takes effect: {setting}\n"))).collect();
    assert!(faults.is_empty(), "\n{faults}");
}

/// A spec for each type of group on each of these systems, with these settings too.
fn groups(section: &str, systems: &[&str], images: &[(&str, Value)]) -> Vec<(String, Value)> {
    let mut specs = Vec::new();
    for (kind, os) in
        ["managed", "selfManaged"].iter().flat_map(|kind| systems.iter().map(move |os| (kind, *os)))
    {
        for (image, settings) in images {
            let mut group = json!({"type": kind, "os": os});
            group.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
            let version = if os == "al2" { "1.32" } else { "1.36" };
            // Attached, since that has the fewest other stacks to make each time.
            let mut spec = json!({"version": version, "attach": {"owner": "team"}, "nodeGroups": {"a": {}}});
            *(if section == "defaults" { &mut spec[section] } else { &mut spec[section]["a"] }) = group;
            specs.push((format!("{os} {image}, {kind}"), spec));
        }
    }
    specs
}

fn section_of(leaf: &Leaf) -> Option<&str> {
    leaf.keys().next().filter(|key| ["nodeGroups", "defaults"].contains(key))
}

#[test]
fn every_key_of_the_cluster() {
    let specs = SAMPLES["clusters"].as_object().unwrap().clone();
    each_takes_effect_or_is_refused(&Vec::from_iter(specs), |leaf| section_of(leaf).is_none());
}

#[test]
fn every_key_of_a_group_of_each_type_and_system() {
    let schema = spec::schema();
    let systems =
        schema["definitions"]["NodeGroup"]["properties"]["os"]["anyOf"][0]["enum"].as_array().unwrap();
    let systems = Vec::from_iter(systems.iter().map(|os| os.as_str().unwrap()));
    let role = "arn:aws:iam::111122223333:role/nodes";
    let images = [
        ("on the EKS image", json!({})),
        ("on its own image", json!({"ami": "ami-0123456789abcdef0"})),
        (
            "on its own template",
            json!({"launchTemplate": SAMPLES["required"]["LaunchTemplate"], "role": role}),
        ),
    ];
    let specs = groups("nodeGroups", &systems, &images);
    each_takes_effect_or_is_refused(&specs, |leaf| section_of(leaf) == Some("nodeGroups"));
}

#[test]
fn every_key_of_the_defaults() {
    let specs = groups("defaults", &["al2023", "al2", "bottlerocket", "windows2022"], &[("", json!({}))]);
    each_takes_effect_or_is_refused(&specs, |leaf| section_of(leaf) == Some("defaults"));
}
