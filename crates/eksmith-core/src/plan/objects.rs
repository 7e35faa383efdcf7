//! What lives in Kubernetes: eksmith's own objects, and the aws-auth ConfigMap where that is the way in.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::planner::{After, PlannedStack, Planner};
use crate::cfn::names::DIGEST_ANNOTATION;
use crate::cfn::{Binding, Part, names, output};
use crate::facts::{KubeFacts, ObjectId};
use crate::finding::change::KUBERNETES_OBJECTS_UNCHECKED;
use crate::finding::{Finding, KeyPath};
use crate::parts;
use crate::parts::{KubeObject, Objects, RoleMapping, lifecycle};
use crate::steps::{Action, Effect};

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

impl<'a> Planner<'a> {
    /// Learns which of our objects the cluster has, if any plan could have a use for that.
    pub fn read_objects(&mut self) {
        let Some(live) = self.live.filter(|live| !live.is_being_created()) else { return };
        let wanted = self.units.iter().map(|unit| &unit.stack.part);
        let mut parts = wanted.chain(self.stacks.values().map(|planned| &planned.part));
        if !live.access_entries || parts.any(|part| lifecycle(part).objects != Objects::None) {
            self.objects = self.in_kubernetes().map(|found| found.objects.clone());
        }
    }

    fn in_kubernetes(&self) -> Option<&'a KubeFacts> {
        self.facts.survey.kubernetes.need(())?.as_ref()
    }

    /// Applies the objects of each part of which one is missing or out of date.
    pub fn apply_objects(&mut self, objects: &[&KubeObject], after: &After) -> After {
        let mut by_part: BTreeMap<&Part, Vec<&KubeObject>> = BTreeMap::new();
        for object in objects {
            by_part.entry(&object.part).or_default().push(object);
        }
        let mut done = After::new();
        for (part, objects) in by_part {
            let mut stale: Vec<_> =
                objects.iter().map(|object| (identify(&object.manifest), object)).collect();
            let drains = self.changes.values().any(|change| change.drains > 0);
            match &mut self.objects {
                Some(live) => stale.retain(|((id, digest), object)| {
                    // A new release alone changes nothing.
                    let can_wait = !drains
                        && live.get(id).is_some_and(|live| Some(live) == object.earlier_digest.as_ref());
                    !can_wait && live.insert(id.clone(), digest.clone()).as_ref() != Some(digest)
                }),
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
            stale.iter().for_each(|((id, _), _)| change.note(format!("applies {id}")));
            let slots = objects.iter().flat_map(|object| &object.fill);
            let fill =
                slots.filter_map(|(slot, input)| Some((slot.clone(), self.made_elsewhere(input)?))).collect();
            let objects = objects.iter().map(|object| object.manifest.clone()).collect();
            let action = Action::ApplyObjects { objects, fill };
            let after = &self.with_access(after) | &self.ready.get(part).cloned().unwrap_or_default();
            done.extend(self.step(part, format!("apply the Kubernetes objects of {part}"), &after, action));
        }
        done
    }

    /// Removes our objects that are not among those `kept`. `leaving` are the parts whose stacks go too.
    pub fn remove_objects(&mut self, kept: &[KubeObject], leaving: &BTreeSet<Part>, after: &After) -> After {
        let kept: BTreeSet<ObjectId> = kept.iter().map(|object| identify(&object.manifest).0).collect();
        let has_controller = |part: &&Part| matches!(lifecycle(part).objects, Objects::Controller(_));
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
        let part = controller.cloned().unwrap_or_else(parts::holder_of_marks);
        let change = self.change(&part, Effect::InPlace);
        objects.iter().for_each(|id| change.note(format!("removes {id}")));
        self.step(&part, "remove Kubernetes objects".to_owned(), after, Action::RemoveObjects { objects })
    }

    pub fn is_mapped(&self, role_arn: &str) -> bool {
        let by_config_map = self.live.is_some_and(|live| !live.access_entries);
        let mapped = by_config_map
            .then(|| self.in_kubernetes())
            .flatten()
            .into_iter()
            .flat_map(|kube| &kube.mapped_roles);
        mapped.into_iter().any(|arn| names::identity(arn) == names::identity(role_arn))
    }

    /// Adds what aws-auth lacks of the spec's roles.
    pub fn map_roles(&mut self) -> After {
        let mut done = After::new();
        for mapping in parts::role_mappings(self.cluster) {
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
    pub fn map_again(&mut self, gone: &PlannedStack, after: &After) -> After {
        let Some(role) = gone.outputs.get(output::ROLE_ARN).filter(|role| self.is_mapped(role)) else {
            return after.clone();
        };
        self.map_role(
            RoleMapping::of_group(gone.part.clone(), &gone.revision),
            Binding::Text(role.clone()),
            after,
        )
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
        let planned = self.stacks[stack].clone();
        for key in [output::ROLE_ARN, output::NODE_ROLE_ARN] {
            if let Some(role) = planned.outputs.get(key).filter(|role| self.is_mapped(role)) {
                let title = format!("take the role of {} out of aws-auth", planned.part);
                after = self.step(&planned.part, title, &after, Action::UnmapRole { role: role.clone() });
            }
        }
        after
    }
}
