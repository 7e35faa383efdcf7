//! What each action does to the pretend AWS.

use eksmith_core::cfn::names::{DIGEST_ANNOTATION, PAUSED_TAG, ROLLING_TAG};
use eksmith_core::cfn::{Kind, Part};
use eksmith_core::facts::*;
use eksmith_core::plan::{Action, GroupRef};

use super::World;
use super::stacks::text;

impl World {
    pub(super) fn named(&mut self, group: &GroupRef) -> &mut LiveGroup {
        self.facts.live.groups.values_mut().find(|live| live.name == group.name).expect("the group exists")
    }

    pub(super) fn act(&mut self, part: &Part, action: &Action, tearing_down: bool) {
        match action {
            Action::CreateStack(deployment) => {
                assert!(
                    !self.facts.live.stacks.contains_key(&deployment.stack),
                    "{} exists",
                    deployment.stack
                );
                self.protected.extend(deployment.protected.then(|| deployment.stack.clone()));
                self.deploy(part, deployment);
            }
            Action::UpdateStack { deployment, .. } => {
                assert!(
                    self.facts.live.stacks.contains_key(&deployment.stack),
                    "{} is not ours",
                    deployment.stack
                );
                self.deploy(part, deployment);
            }
            Action::DeleteStack { stack } => self.delete(stack, tearing_down),
            Action::Resize { group, size, .. } => {
                let live = self.named(group);
                (live.min, live.max, live.desired) = (size.min, size.max, size.settle(live.desired));
            }
            Action::MendManagedGroup { group, labels, taints, tags } => {
                let live = self.named(group);
                (live.labels, live.taints) = (labels.clone(), taints.clone());
                live.tags.extend(tags.clone());
            }
            Action::TagAutoScalingGroup { group, set, remove } => {
                let tags = &mut self.named(group).asg_tags;
                tags.extend(set.clone());
                tags.retain(|key, _| !remove.contains(key));
            }
            Action::Roll { group, size, update } => {
                let live = self.named(group);
                let recorded = live.asg_tags.remove(ROLLING_TAG);
                live.desired = size.settle(
                    live.desired - recorded.map_or(0, |record| update.batch.spare(&record, live.desired)),
                );
                live.asg_tags.remove(PAUSED_TAG);
                live.instances.clear();
            }
            Action::HandOver { from, to, size, nodes, .. } => {
                assert!(!from.is_empty() && !from.contains(to));
                let largest = from.iter().chain([to]).map(|group| self.named(group).desired).max().unwrap();
                let live = self.named(to);
                live.desired = size.settle(largest.max(*nodes));
                live.max = live.max.max(live.desired);
                for group in from {
                    self.named(group).asg_tags.insert(PAUSED_TAG.into(), "Launch".into());
                    self.end_all_nodes(group);
                }
            }
            Action::Freeze { group, .. } => {
                let live = self.named(group);
                live.asg_tags.insert(PAUSED_TAG.into(), "Launch".into());
                live.max = live.desired.max(1);
            }
            Action::Thaw { group } => {
                self.named(group).asg_tags.remove(PAUSED_TAG);
                self.drained.remove(&group.name);
            }
            Action::Drain { group, .. } => {
                assert!(self.named(group).asg_tags.contains_key(PAUSED_TAG), "{} may still grow", group.name);
                self.end_all_nodes(group);
            }
            Action::ApplyObjects { objects, fill } => {
                fill.values().for_each(|binding| drop(self.resolve(binding)));
                for object in objects {
                    let (id, metadata) = (&object["metadata"]["name"], &object["metadata"]);
                    let id = ObjectId {
                        api_version: text(&object["apiVersion"]),
                        kind: text(&object["kind"]),
                        namespace: metadata["namespace"].as_str().map(String::from),
                        name: text(id),
                    };
                    self.objects.insert(id, text(&metadata["annotations"][DIGEST_ANNOTATION]));
                }
            }
            Action::RemoveObjects { objects } => {
                self.objects.retain(|id, _| !objects.contains(id));
            }
            Action::AwaitReady { group, .. } => {
                assert!(!self.named(group).asg_tags.contains_key(PAUSED_TAG), "{} takes no pods", group.name);
            }
            Action::ReleaseHook { group } => {
                assert!(
                    tearing_down || self.named(group).desired == 0,
                    "{} would lose nodes undrained",
                    group.name
                );
                self.unhooked.insert(group.name.clone());
            }
            Action::RestoreHook { group, .. } => assert!(self.unhooked.remove(&group.name)),
            Action::ProtectStack { stack } => assert!(self.protected.insert(stack.clone())),
            Action::ContinueRollback { stack } => {
                let status = &mut self.facts.live.stacks.get_mut(stack).unwrap().status;
                assert_eq!(
                    std::mem::replace(status, "UPDATE_ROLLBACK_COMPLETE".into()),
                    "UPDATE_ROLLBACK_FAILED"
                );
            }
            Action::MendLogging { logs } => self.facts.live.cluster.as_mut().unwrap().logs = logs.clone(),
            Action::MendEndpoint { access } => {
                self.facts.live.cluster.as_mut().unwrap().endpoint_access = access.clone()
            }
            Action::SetLogRetention { days } => *self.log_retention_days.as_mut().unwrap() = *days,
            Action::UploadPackage { bucket, .. } => {
                let bucket = self.resolve(bucket);
                self.filled_buckets.insert(bucket);
            }
            Action::EmptyBucket { bucket } => _ = self.filled_buckets.remove(bucket),
            Action::MapRole { role, .. } => {
                let role = self.resolve(role);
                self.mapped_roles.insert(role);
            }
            Action::UnmapRole { role } => assert!(self.mapped_roles.remove(role)),
            Action::SweepLoadBalancers => assert!(tearing_down),
            Action::SweepKarpenter | Action::SweepNetwork { security_groups: false } => {
                assert!(self.facts.live.groups.is_empty(), "nodes would make more");
            }
            Action::SweepNetwork { security_groups: true } | Action::ListKept => {
                assert!(self.facts.live.cluster.is_none(), "the cluster still uses them");
            }
        }
    }

    fn end_all_nodes(&mut self, group: &GroupRef) {
        let live = self.named(group);
        (live.min, live.desired) = (0, 0);
        live.instances.clear();
        self.drained.insert(group.name.clone());
    }

    pub(super) fn delete(&mut self, name: &str, tearing_down: bool) {
        let stack = self.facts.live.stacks.remove(name).expect("only our own stacks are deleted");
        self.protected.remove(name);
        assert!(
            !stack.outputs.values().any(|made| self.filled_buckets.contains(made)),
            "{name} has a full bucket"
        );
        let resources = self.templates[name]["Resources"].as_object().unwrap().iter();
        self.retained
            .extend(resources.filter(|(_, it)| it["DeletionPolicy"] == "Retain").map(|(id, _)| id.clone()));
        if stack.part.kind == Kind::Logs {
            self.log_retention_days = None;
        }
        if let Some(group) = self.facts.live.groups.remove(name) {
            assert!(tearing_down || self.drained.remove(&group.name), "{name} was not drained");
            self.unhooked.remove(&group.name);
        }
        assert!(
            tearing_down
                || !matches!(stack.part.kind, Kind::Cluster | Kind::Network)
                || stack.state() == StackState::Unusable
        );
        for made in stack.outputs.values().filter(|value| value.starts_with(name)) {
            let uses = |other: &&LiveStack| other.parameters.values().any(|value| value.contains(made));
            assert_eq!(
                self.facts.live.stacks.values().find(uses).map(|user| &user.part),
                None,
                "{made} is in use"
            );
        }
        if stack.part.kind == Kind::Cluster {
            assert!(self.facts.live.groups.is_empty());
            self.facts.live.cluster = None;
        }
    }
}
