//! What each host has left of CPU, memory, pod slots, devices and host ports.

use std::collections::{BTreeMap, BTreeSet};

use super::Reason;
use super::hosts::{Holds, Host, HostSet, Origin};
use super::scene::{Class, Fate, Scene};
use crate::facts::workloads::{Needs, NodeRules, PodState, Workload};

/// How many of the largest requests are each tried as the size of a slot.
const SLOT_SIZES: usize = 8;

/// Something that pods use up. A host port is a resource of which a node has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Resource<'a> {
    Named(&'a str),
    Port(&'a str),
}

const PODS: Resource = Resource::Named("pods");

fn requests(needs: &Needs) -> impl Iterator<Item = (Resource<'_>, u64)> {
    let named = needs.requests.iter().map(|(name, amount)| (Resource::Named(name), *amount));
    named.chain(needs.host_ports.iter().map(|port| (Resource::Port(port), 1))).chain([(PODS, 1)])
}

pub(super) struct Capacity<'s, 'a> {
    scene: &'s Scene<'a>,
    /// For a pod of some priority: the most that each host can offer it.
    free: BTreeMap<(i32, Resource<'a>), Vec<u64>>,
    /// What pods use without their node listing it, such as a device that is handed out by other means.
    unlisted: BTreeSet<Resource<'a>>,
}

impl<'s, 'a> Capacity<'s, 'a> {
    pub fn new(scene: &'s Scene<'a>, classes: &[Class<'a>]) -> Self {
        let (mut users, mut unlisted) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for (index, pod) in scene.workloads.pods.iter().enumerate() {
            let node = scene.node_of(pod).filter(|_| pod.state == PodState::Ready);
            for (resource, amount) in requests(&pod.needs) {
                users.entry(resource).or_default().push((index, amount));
                if let (Resource::Named(name), Some(node)) = (resource, node)
                    && !node.allocatable.contains_key(name)
                {
                    unlisted.insert(resource);
                }
            }
        }
        let daemons = daemons(scene);
        let priorities: BTreeSet<i32> = classes.iter().map(|class| class.needs().priority).collect();
        let wanted: BTreeSet<_> = classes.iter().flat_map(|it| requests(it.needs())).map(|it| it.0).collect();
        let mut free = BTreeMap::new();
        for resource in wanted {
            for priority in &priorities {
                let left = left_over(scene, resource, *priority, &users[&resource], &daemons);
                free.insert((*priority, resource), left);
            }
        }
        Self { scene, free, unlisted }
    }

    pub fn requests(&self, needs: &'a Needs) -> impl Iterator<Item = (Resource<'a>, u64)> {
        requests(needs).filter(|(resource, _)| !self.unlisted.contains(resource))
    }

    pub fn free(&self, priority: i32, resource: Resource<'a>) -> &[u64] {
        &self.free[&(priority, resource)]
    }

    /// Proves, if it can, that these classes do not all fit on these hosts, and says which ask for what is short.
    pub fn shortage<'c>(
        &self,
        classes: &[&'c Class<'a>],
        hosts: &HostSet,
    ) -> Option<(Vec<&'c Class<'a>>, Reason)> {
        let priority = classes.iter().map(|class| class.needs().priority).max()?;
        let mut wanted: BTreeMap<Resource, BTreeMap<u64, u64>> = BTreeMap::new();
        for class in classes {
            for (resource, size) in self.requests(class.needs()) {
                *wanted.entry(resource).or_default().entry(size).or_default() += class.pods.len() as u64;
            }
        }
        wanted.into_iter().find_map(|(resource, counts)| {
            let (smallest, reason) =
                self.shortage_of(resource, &counts, self.free(priority, resource), hosts)?;
            let asks =
                |class: &&Class<'a>| requests(class.needs()).any(|it| it.0 == resource && it.1 >= smallest);
            Some((classes.iter().copied().filter(asks).collect(), reason))
        })
    }

    /// `counts` has the number of pods for each size of request. Gives the smallest size that the proof needs.
    fn shortage_of(
        &self,
        resource: Resource,
        counts: &BTreeMap<u64, u64>,
        free: &[u64],
        hosts: &HostSet,
    ) -> Option<(u64, Reason)> {
        let mut pods = 0;
        for (size, count) in counts.iter().rev().take(SLOT_SIZES) {
            pods += count;
            let slots = self.scene.hosts.at_most(hosts, |host| free[host] / size);
            if pods > slots {
                return Some((*size, Reason::TooFewSlots { each: describe(resource, *size), pods, slots }));
            }
        }
        let wanted =
            counts.iter().map(|(size, count)| size.saturating_mul(*count)).fold(0, u64::saturating_add);
        let offered =
            if counts.len() > 1 { self.scene.hosts.at_most(hosts, |host| free[host]) } else { wanted };
        let (is_short, describe) = (wanted > offered, |amount| describe(resource, amount));
        is_short.then(|| (0, Reason::TooLittle { wanted: describe(wanted), offered: describe(offered) }))
    }
}

/// Such as `1.5 CPU`.
pub(super) fn describe(resource: Resource, amount: u64) -> String {
    match resource {
        PODS => "a place under the limit on pods".to_owned(),
        Resource::Named("cpu") => format!("{} CPU", amount as f64 / 1000.0),
        Resource::Named(name)
            if matches!(name, "memory" | "ephemeral-storage") || name.starts_with("hugepages") =>
        {
            format!("{} MiB of {name}", amount >> 20)
        }
        Resource::Named(name) => format!("{amount} {name}"),
        Resource::Port(port) => format!("host port {port}"),
    }
}

/// The DaemonSets that have a running pod, each with its rules and the needs of those pods.
type Daemons<'a> = Vec<(&'a NodeRules, Vec<&'a Needs>)>;

fn daemons<'a>(scene: &Scene<'a>) -> Daemons<'a> {
    let mut running: BTreeMap<&Workload, BTreeSet<_>> = BTreeMap::new();
    let pods = scene.workloads.pods.iter().filter(|pod| pod.workload.belongs_to_node());
    let mut daemons: BTreeMap<&Workload, Vec<&Needs>> = BTreeMap::new();
    for pod in pods.filter(|pod| pod.state == PodState::Ready) {
        let Needs { requests, host_ports, priority, .. } = &pod.needs;
        if running.entry(&pod.workload).or_default().insert((requests, host_ports, priority)) {
            daemons.entry(&pod.workload).or_default().push(&pod.needs);
        }
    }
    let sets = scene.workloads.daemon_sets.iter();
    sets.filter_map(|set| Some((&set.node, daemons.remove(&set.workload)?))).collect()
}

/// For each host, what it has of a resource beside the pods that one of this priority cannot displace.
fn left_over(
    scene: &Scene,
    resource: Resource,
    priority: i32,
    users: &[(usize, u64)],
    daemons: &Daemons,
) -> Vec<u64> {
    let hosts = &scene.hosts.all;
    let (mut used, mut taken) = (vec![0u64; hosts.len()], vec![0u64; hosts.len()]);
    for (index, amount) in users {
        let (pod, fate) = (scene.pod(*index), scene.fates[*index]);
        let (Fate::Stays(host) | Fate::MayMove(host)) = fate else { continue };
        if pod.state == PodState::Ready {
            used[host] = used[host].saturating_add(*amount);
        }
        let is_own = pod.workload.belongs_to_node() && pod.state == PodState::Ready;
        if scene.settled_on(*index, priority).is_some() || is_own && pod.needs.priority >= priority {
            taken[host] = taken[host].saturating_add(*amount);
        }
    }
    let left = |(index, host): (usize, &Host)| match (host.origin, resource) {
        (Origin::Live { .. }, Resource::Port(_)) => used[index].max(1).saturating_sub(taken[index]),
        (Origin::Live { node, .. }, Resource::Named(name)) => {
            // A node that is still starting has not listed its devices yet.
            let listed = node.allocatable.get(name).copied().unwrap_or(if node.ready { 0 } else { u64::MAX });
            listed.max(used[index]).saturating_sub(taken[index])
        }
        (Origin::New(new), _) => {
            let offered = match resource {
                Resource::Port(_) => 1,
                Resource::Named(name) => new.allocatable.get(name).copied().unwrap_or(u64::MAX),
            };
            // A DaemonSet's pod that does not fit stays Pending, and takes nothing.
            let shares =
                daemons.iter().map(|(rules, pods)| share_of_daemon(host, rules, pods, resource, priority));
            shares.fold(offered, |left, share| left.checked_sub(share).unwrap_or(left))
        }
    };
    hosts.iter().enumerate().map(left).collect()
}

/// The least that a DaemonSet takes of a new node.
fn share_of_daemon(
    host: &Host,
    rules: &NodeRules,
    pods: &[&Needs],
    resource: Resource,
    priority: i32,
) -> u64 {
    if host.is_selected_by(rules) < Holds::Yes || host.untolerated(rules).is_some() {
        return 0;
    }
    let share = |needs: &&Needs| {
        let request = requests(needs).find(|(wanted, _)| *wanted == resource && needs.priority >= priority);
        request.map_or(0, |(_, amount)| amount)
    };
    pods.iter().map(share).min().unwrap_or(0)
}
