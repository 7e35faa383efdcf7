//! What lives in Kubernetes: eksmith's own objects, and the aws-auth ConfigMap where that is the way in.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::planner::{After, Planner};
use super::{Action, Binding, Effect};
use crate::facts::ObjectId;
use crate::finding::change::KUBERNETES_OBJECTS_UNCHECKED;
use crate::finding::{Finding, KeyPath};
use crate::names::DIGEST_ANNOTATION;
use crate::stack::{Kind, KubeObject, Part, output};
use crate::synth::{self, RoleMapping};

fn identify(manifest: &Value) -> (ObjectId, String) {
    let text = |value: &Value| value.as_str().map(String::from);
    let metadata = &manifest["metadata"];
    let id = ObjectId {
        api_version: text(&manifest["apiVersion"]).unwrap_or_default(),
        kind: text(&manifest["kind"]).unwrap_or_default(),
        namespace: text(&metadata["namespace"]),
        name: text(&metadata["name"]).unwrap_or_default(),
    };
    (id, text(&metadata["annotations"][DIGEST_ANNOTATION]).unwrap_or_default())
}

impl Planner<'_> {
    /// Applies the objects of each part of which one is missing or out of date.
    pub fn apply_objects(&mut self, objects: &[&KubeObject], after: &After) -> After {
        let mut by_part: BTreeMap<&Part, Vec<&Value>> = BTreeMap::new();
        for object in objects {
            by_part.entry(&object.part).or_default().push(&object.manifest);
        }
        let mut done = After::new();
        for (part, manifests) in by_part {
            let mut stale: Vec<_> = manifests.iter().map(|manifest| identify(manifest)).collect();
            match &mut self.objects {
                Some(live) => stale
                    .retain(|(id, digest)| live.insert(id.clone(), digest.clone()).as_ref() != Some(digest)),
                None if self.changes.contains_key(part) => {}
                None => {
                    let message =
                        "the Kubernetes API could not be read, so eksmith's objects there were not checked";
                    self.findings.push(Finding::new(
                        KUBERNETES_OBJECTS_UNCHECKED,
                        KeyPath::of("name"),
                        message,
                    ));
                    continue;
                }
            }
            if stale.is_empty() {
                continue;
            }
            let change = self.change(part, Effect::InPlace);
            stale.iter().for_each(|(id, _)| change.note(format!("applies {id}")));
            let slots = synth::kube_fill(part).into_iter();
            let fill = slots.filter_map(|(slot, input)| Some((slot, self.source(part, &input)?))).collect();
            let action = Action::ApplyObjects { objects: manifests.into_iter().cloned().collect(), fill };
            let after = &self.with_access(after) | &self.ready.get(part).cloned().unwrap_or_default();
            done.extend(self.step(part, format!("apply the Kubernetes objects of {part}"), &after, action));
        }
        done
    }

    /// Removes our objects that are not among those `kept`. `leaving` are the parts whose stacks go too.
    pub fn remove_objects(&mut self, kept: &[KubeObject], leaving: &BTreeSet<Part>, after: &After) -> After {
        let kept: BTreeSet<ObjectId> = kept.iter().map(|object| identify(&object.manifest).0).collect();
        let has_controller =
            |part: &&Part| matches!(part.kind, Kind::Drainer | Kind::Autoscaler) && part.key != "karpenter";
        let controller = leaving.iter().find(has_controller);
        let objects: Vec<ObjectId> = self
            .objects
            .iter()
            .flatten()
            .map(|(id, _)| id)
            .filter(|id| !kept.contains(id))
            .cloned()
            .collect();
        // A controller must not lose its role unseen: the step is planned, so that the checks refuse it.
        let unseen = self.objects.is_none() && controller.is_some();
        if objects.is_empty() && !unseen {
            return after.clone();
        }
        let part = controller.cloned().unwrap_or_else(|| Kind::ServiceAccount.into());
        let change = self.change(&part, Effect::InPlace);
        objects.iter().for_each(|id| change.note(format!("removes {id}")));
        self.step(&part, "remove Kubernetes objects".to_owned(), after, Action::RemoveObjects { objects })
    }

    pub fn is_mapped(&self, role_arn: &str) -> bool {
        let mapped = self.facts.lookups.kube.iter().flat_map(|kube| &kube.mapped_roles);
        mapped.into_iter().any(|arn| synth::identity(arn) == synth::identity(role_arn))
    }

    /// Adds what aws-auth lacks of the spec's roles.
    pub fn map_roles(&mut self) -> After {
        let mut done = After::new();
        for mapping in synth::role_mappings(self.cluster) {
            let known = mapping.role.clone().map(Binding::Text);
            let role = known.unwrap_or_else(|| self.output(&mapping.part, mapping.output));
            let in_scope = mapping.role.is_some() || self.ready.contains_key(&mapping.part);
            if in_scope && !matches!(&role, Binding::Text(arn) if self.is_mapped(arn)) {
                let after = self.ready.get(&mapping.part).cloned().unwrap_or_default();
                done.extend(self.map_role(mapping, role, &after));
            }
        }
        done
    }

    /// EKS unmaps a role with the last managed group on it, even while self-managed nodes have that role.
    pub fn map_again(&mut self, part: &Part, role_arn: &str, windows: bool, after: &After) -> After {
        if self.cluster.access.entries_supported || !self.is_mapped(role_arn) {
            return after.clone();
        }
        let mapping = RoleMapping::of_nodes(part.clone(), output::ROLE_ARN, None, windows);
        self.map_role(mapping, Binding::Text(role_arn.to_owned()), after)
    }

    fn map_role(&mut self, mapping: RoleMapping, role: Binding, after: &After) -> After {
        let RoleMapping { part, username, groups, .. } = mapping;
        self.change(&part, Effect::InPlace).note("has its role in the aws-auth ConfigMap".to_owned());
        self.step(
            &part,
            format!("map the role of {part} in aws-auth"),
            after,
            Action::MapRole { role, username, groups },
        )
    }

    /// Takes the roles of one of our stacks out of aws-auth. A role made elsewhere may serve others, and stays.
    pub fn unmap_roles(&mut self, stack: &str, mut after: After) -> After {
        let held = self.held[stack].clone();
        for key in [output::ROLE_ARN, output::NODE_ROLE_ARN] {
            if let Some(role) = held.outputs.get(key).filter(|role| self.is_mapped(role)) {
                let title = format!("take the role of {} out of aws-auth", held.part);
                after = self.step(&held.part, title, &after, Action::UnmapRole { role: role.clone() });
            }
        }
        after
    }
}
