//! Holds the check against a search through every choice of nodes and every order of evictions, on small
//! random clusters. The search has its own plain version of the scheduler's rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;
use crate::facts::workloads::PodTerm;
use crate::model::{Pairs, Taint, TaintEffect};

const CASES: usize = 2000;
/// For each kind of proof, so that the time goes to the rare ones too.
const SEARCHES: usize = 12;
const ZONES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone)]
struct Machine {
    labels: Pairs,
    tainted: bool,
    cpu: u64,
    /// It takes no pod, and goes at any time once it is empty.
    leaves: bool,
}

/// Where each pod is, and which machines are gone.
type State = (Vec<Option<usize>>, BTreeSet<usize>);

struct Search<'a> {
    world: &'a World,
    machines: Vec<Machine>,
}

impl Search<'_> {
    fn admits(&self, (places, gone): &State, pod: &Pod, machine: &Machine) -> bool {
        let (workloads, needs) = (&self.world.workloads, &pod.needs);
        let others =
            workloads.pods.iter().zip(places).filter_map(|(pod, at)| Some((pod, &self.machines[(*at)?])));
        let others = Vec::from_iter(others);
        let is_about = |term: &PodTerm, pod: &Pod| term.selector.as_ref().unwrap().matches(&pod.labels);
        let near = |term: &PodTerm, one: &Machine, other: &Machine| {
            one.labels
                .get(&term.topology_key)
                .is_some_and(|it| other.labels.get(&term.topology_key) == Some(it))
        };
        let count =
            |term, at| others.iter().filter(|it| is_about(term, it.0) && near(term, at, it.1)).count();
        let selects = |machine: &Machine| {
            needs.node.selector.iter().all(|it| machine.labels.get(&it.key) == Some(&it.values[0]))
        };
        let here = Vec::from_iter(others.iter().filter(|it| std::ptr::eq(it.1, machine)).map(|it| it.0));
        let cpu = |pod: &&Pod| pod.needs.requests.get("cpu").copied().unwrap_or(0);
        let mut volumes =
            workloads.volumes.iter().filter(|it| pod.claims.contains(&it.claim.as_ref().unwrap().1));

        let is_attracted = needs.affinity.iter().all(|term| {
            let is_first = is_about(term, pod) && !others.iter().any(|it| is_about(term, it.0));
            machine.labels.contains_key(&term.topology_key) && (is_first || count(term, machine) > 0)
        });
        let is_repelled = needs.anti_affinity.iter().any(|term| count(term, machine) > 0)
            || others.iter().any(|(other, at)| {
                other.needs.anti_affinity.iter().any(|term| is_about(term, pod) && near(term, machine, at))
            });
        let is_even = needs.spread.iter().all(|spread| {
            let (term, key) = (&spread.term, &spread.term.topology_key);
            let present = self.machines.iter().enumerate().filter(|it| !gone.contains(&it.0)).map(|it| it.1);
            let eligible = present.filter(|it| selects(it) && it.labels.contains_key(key));
            let mut counts = BTreeMap::from_iter(eligible.map(|it| (&it.labels[key], 0)));
            for (_, at) in others.iter().filter(|it| is_about(term, it.0) && selects(it.1)) {
                at.labels.get(key).into_iter().for_each(|domain| *counts.entry(domain).or_default() += 1);
            }
            let least = counts.values().min().filter(|_| counts.len() >= spread.min_domains).unwrap_or(&0);
            let own = machine.labels.get(key).and_then(|domain| counts.get(domain));
            own.is_some_and(|own| own + 1 - least <= spread.max_skew)
        });
        !machine.leaves
            && selects(machine)
            && (!machine.tainted || !needs.node.tolerations.is_empty())
            && volumes.all(|it| machine.labels[ZONE] == it.affinity[0].labels[0].values[0])
            && here.iter().map(cpu).sum::<u64>() + cpu(&pod) <= machine.cpu
            && here.iter().all(|other| other.needs.host_ports.is_disjoint(&needs.host_ports))
            && is_attracted
            && !is_repelled
            && is_even
    }

    fn can_finish(&self, state: State, seen: &mut BTreeSet<State>) -> bool {
        let (places, gone) = &state;
        if places.iter().all(|at| at.is_some_and(|at| !self.machines[at].leaves)) {
            return true;
        }
        if !seen.insert(state.clone()) {
            return false;
        }
        let mut next = Vec::new();
        for (index, pod) in self.world.workloads.pods.iter().enumerate() {
            let open = (0..self.machines.len()).filter(|at| self.admits(&state, pod, &self.machines[*at]));
            let steps = match places[index] {
                None => open.map(Some).collect(),
                Some(at) => Vec::from_iter(self.machines[at].leaves.then_some(None)),
            };
            for step in steps {
                next.push(state.clone());
                next.last_mut().unwrap().0[index] = step;
            }
        }
        // Only a spread can tell whether an empty machine is still there.
        if self.world.workloads.pods.iter().any(|pod| !pod.needs.spread.is_empty()) {
            let empty = (0..self.machines.len())
                .filter(|at| self.machines[*at].leaves && !places.contains(&Some(*at)));
            next.extend(empty.map(|at| (places.clone(), gone | &[at].into())));
        }
        next.into_iter().any(|state| self.can_finish(state, seen))
    }
}

/// Whether any nodes that the pool may turn out to have, and any order, give every pod a place.
fn can_be_served(world: &World) -> bool {
    let (nodes, pool) = (&world.workloads.nodes, &world.room.pools[0]);
    let live = nodes.iter().map(|node| Machine {
        labels: node.labels.clone(),
        tainted: !node.taints.is_empty(),
        cpu: node.allocatable["cpu"],
        leaves: world.room.leaving.contains(&node.name) || pool.live.contains(&node.name),
    });
    let mut outcomes = vec![Vec::from_iter(live)];
    let mut seen_outcomes = BTreeSet::new();
    for _ in 0..=pool.most {
        let mut further = Vec::new();
        for machines in outcomes {
            let at = |pod: &Pod| nodes.iter().position(|node| Some(&node.name) == pod.node.as_ref());
            let start = (world.workloads.pods.iter().map(at).collect(), BTreeSet::new());
            let search = Search { world, machines };
            if search.can_finish(start, &mut BTreeSet::new()) {
                return true;
            }
            further.extend(with_one_more(world, &search.machines));
        }
        further.retain(|machines: &Vec<Machine>| {
            let mut new = Vec::from_iter(
                machines[nodes.len()..]
                    .iter()
                    .map(|it| (it.labels[ZONE].clone(), it.labels.get("tier").cloned())),
            );
            new.sort();
            seen_outcomes.insert((Vec::from_iter(machines.iter().map(|it| it.leaves)), new))
        });
        outcomes = further;
    }
    false
}

fn with_one_more(world: &World, machines: &[Machine]) -> Vec<Vec<Machine>> {
    let (pool, mut outcomes) = (&world.room.pools[0], Vec::new());
    for (index, node) in world.workloads.nodes.iter().enumerate() {
        if pool.live.contains(&node.name) && machines[index].leaves {
            outcomes.push(machines.to_vec());
            outcomes.last_mut().unwrap()[index].leaves = false;
        }
    }
    for new in &pool.new {
        let known = new.labels.iter().filter_map(|(key, label)| Some((key.clone(), label.clone().value()?)));
        let labels: Pairs = known.chain([(HOSTNAME.into(), format!("new-{}", machines.len()))]).collect();
        let guesses = if new.may_have_any_label { &[None, Some("x"), Some("y")][..] } else { &[None] };
        for tier in guesses {
            let mut labels = labels.clone();
            labels.extend(tier.map(|tier| ("tier".into(), tier.into())));
            let machine = Machine {
                labels,
                tainted: !new.taints.is_empty(),
                cpu: new.allocatable["cpu"],
                leaves: false,
            };
            outcomes.push([machines, &[machine]].concat());
        }
    }
    outcomes
}

fn random_world(rng: &mut TestRng) -> World {
    let mut pick = |below: usize| rng.random_range(0..below);
    let names = Vec::from_iter((0..2 + pick(2)).map(|number| format!("{}{number}", ZONES[pick(3)])));
    let mut world = World::new(&Vec::from_iter(names.iter().map(String::as_str)), &[]);
    let tainted = |is_so: bool| {
        Vec::from_iter(is_so.then(|| Taint {
            key: "t".into(),
            value: String::new(),
            effect: TaintEffect::NoSchedule,
        }))
    };
    let mut pool = Pool { most: 1 + pick(2) as u32, ..Pool::default() };
    let shrinks = pick(3) == 0;
    for node in &mut world.workloads.nodes {
        node.labels.insert("tier".into(), ["x", "y"][pick(2)].into());
        node.taints = tainted(pick(4) == 0);
        let fate = if shrinks { &mut pool.live } else { &mut world.room.leaving };
        fate.extend((pick(4) > 0).then(|| node.name.clone()));
    }
    let (tier, taints, cpu_each) = (pick(5), tainted(pick(10) == 0), [1000, 2000, 4000][pick(3)]);
    for zone in ZONES.into_iter().filter(|_| pick(3) > usize::from(shrinks)) {
        let mut new = new_node(zone, &Vec::from_iter(["x", "x", "y"].get(tier).map(|tier| ("tier", *tier))));
        new.allocatable.insert("cpu".into(), cpu_each);
        pool.new.push(NewNode { taints: taints.clone(), may_have_any_label: tier == 3, ..new });
    }
    world.room.pools.push(pool);

    for app in ["web", "db", "api"] {
        let (other, key) = (["web", "db", app, app][pick(4)], [ZONE, ZONE, HOSTNAME, "tier"][pick(4)]);
        let port = if pick(8) == 0 { 80 } else { 0 };
        let requests = format!("resources: {{requests: {{cpu: {}m}}}}", [0, 400, 700, 1100][pick(4)]);
        let mut spec = format!("containers: [{{{requests}, ports: [{{hostPort: {port}}}]}}], ");
        spec += ["nodeSelector: {tier: x}, ", "tolerations: [{key: t}], "].get(pick(6)).unwrap_or(&"");
        spec += &match pick(8) {
            0 => beside("podAffinity", other, key),
            1 | 2 => beside("podAntiAffinity", other, key),
            3..=5 => format!(
                "topologySpreadConstraints: [{{topologyKey: {key}, maxSkew: 1, minDomains: {}, \
                 labelSelector: {{matchLabels: {{app: {app}}}}}}}]",
                1 + pick(3)
            ),
            _ => String::new(),
        };
        for _ in 0..(1 + pick(3)).min(4 - world.workloads.pods.len()) {
            let node = &names[pick(names.len())];
            if pick(8) == 0 {
                world = world.run_with_volume(app, node, ZONE, &node[..1]);
                break;
            }
            world = world.run(app, &[node], &spec);
        }
    }
    world
}

#[test]
fn no_search_finds_a_placement_where_the_check_says_no() {
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut searches = HashMap::new();
    for case in 0..CASES {
        let world = random_world(&mut rng);
        // A second proof would hide a wrong one.
        let [only] = &check(&world.workloads, &world.room).stranded[..] else { continue };
        let count = searches.entry(std::mem::discriminant(&only.reason)).or_insert(0);
        *count += 1;
        assert!(*count > SEARCHES || !can_be_served(&world), "case {case}: {only:#?}\n{:#?}", world.room);
    }
    assert!(searches.len() >= 14, "only {} kinds of proof were tried", searches.len());
}

/// Without this, a search that never finds anything would pass the test above.
#[test]
fn the_search_serves_most_of_what_the_check_lets_through() {
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[8; 32]);
    let worlds = std::iter::repeat_with(|| random_world(&mut rng)).filter(|world| world.reasons().is_empty());
    let served = worlds.take(100).filter(can_be_served).count();
    assert!(served > 80, "{served} of 100");
}
