//! A proof that a topology spread constraint cannot be met, in whatever order the pods move.
//!
//! A pod may enter a domain only while that leaves it at most `maxSkew` pods ahead of the emptiest one
//! (kubernetes.io/docs/concepts/scheduling-eviction/topology-spread-constraints). So a domain that the pods
//! cannot enter caps all the others.

use std::collections::{BTreeMap, BTreeSet};

use super::Reason;
use super::counting::Placed;
use super::hosts::{Holds, Host};
use super::room::Label;
use super::scene::{Fate, Scene};
use crate::facts::workloads::Spread;

/// The most pods that the emptiest domain can have: at any time, and when the class's last pod is placed.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Emptiest {
    ever: u64,
    at_last: u64,
}

/// `counted` are the pods that the constraint is about, in order.
pub(super) fn too_uneven<'a>(
    scene: &Scene<'a>,
    placed: &Placed<'_, 'a>,
    spread: &Spread,
    counted: &[usize],
) -> Option<Reason> {
    let (class, key) = (placed.class, &spread.term.topology_key);
    let needs = class.needs();
    // Pods that stay put need not meet the constraint, and other pods that move could even things out.
    if !class.homes.is_empty() || !scene.room.changed.is_empty() {
        return None;
    }
    let is_own = |pod: &usize| class.pods.binary_search(pod).is_ok();
    let is_fixed = |pod: &usize| {
        matches!(scene.fates[*pod], Fate::Stays(_)) && !scene.pod(*pod).workload.belongs_to_node()
    };
    if counted.binary_search(&class.pods[0]).is_err()
        || !counted.iter().all(|pod| is_own(pod) || is_fixed(pod))
    {
        return None;
    }

    let all = &scene.hosts.all;
    let surely_counts = |host: &Host| {
        host.pool.is_none()
            && needs.spread.iter().all(|each| host.label(&each.term.topology_key) != Label::Absent)
            && (!spread.honours_node_affinity || host.is_selected_by(&needs.node) == Holds::Yes)
            && (!spread.honours_taints || host.is_surely_tolerated(&needs.node))
    };
    let (mut present, mut settled) = (BTreeMap::<&str, Emptiest>::new(), BTreeMap::<&str, u64>::new());
    for pod in counted {
        let node = scene.node_of(scene.pod(*pod));
        let Some(domain) = node.and_then(|node| node.labels.get(key)) else { continue };
        let count = present.entry(domain).or_default();
        count.ever += 1;
        count.at_last += u64::from(!is_own(pod));
        if scene.settled_on(*pod, needs.priority).is_some_and(|host| surely_counts(&all[host])) {
            *settled.entry(domain).or_default() += 1;
        }
    }
    let count_in = |domain: &str| present.get(domain).copied().unwrap_or_default();

    let labels = Vec::from_iter(placed.hosts.iter().map(|host| all[host].label(key)));
    if labels.iter().any(|label| matches!(label, Label::Present | Label::Unknown)) {
        return None;
    }
    let open: BTreeSet<&str> = labels.iter().filter_map(|label| label.value()).collect();
    let lasting = all.iter().filter(|host| surely_counts(host)).filter_map(|host| host.label(key).value());
    let mut bounds: Vec<Emptiest> = lasting.filter(|domain| !open.contains(domain)).map(count_in).collect();
    // With fewer domains than `minDomains` the emptiest counts as 0. Until then, one that is going is there.
    let afterwards = all.iter().map(|host| host.label(key)).filter(|label| *label != Label::Absent);
    if spread.min_domains > 1
        && let Some(domains) = afterwards.map(Label::value).collect::<Option<BTreeSet<&str>>>()
        && domains.len() < spread.min_domains
    {
        let going = present.iter().filter(|(domain, _)| !domains.contains(*domain));
        bounds.push(Emptiest { ever: going.map(|(_, count)| count.ever).max().unwrap_or(0), at_last: 0 });
    }

    let emptiest = bounds.into_iter().min()?;
    let cap = emptiest.ever + spread.max_skew;
    let in_known = open.iter().map(|domain| cap.saturating_sub(settled.get(domain).copied().unwrap_or(0)));
    let in_new =
        scene.hosts.at_most(&placed.hosts, |host| cap * u64::from(all[host].label(key) == Label::Unique));
    let slots = in_known.fold(in_new, u64::saturating_add).saturating_sub(emptiest.ever - emptiest.at_last);
    let pods = class.pods.len() as u64;
    (pods > slots).then(|| Reason::Spread { key: key.clone(), max_skew: spread.max_skew, pods, slots })
}
