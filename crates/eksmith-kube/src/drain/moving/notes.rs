//! The note on a node that says whose pods were evicted from it. Without it, a later run would take their Pending
//! successors for pods that had never run, and end the node that they could go back to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::json;

use super::Mover;
use super::ledger::{Debt, Workload, by_workload};
use crate::drain::view::PODS;
use crate::nodes::NodeObject;
use crate::pods::Pod;
use crate::watch::Watch;
use crate::{Error, Kube};

const MOVING: &str = "eksmith.io/moving";
/// Enough for the scheduler to put Pending pods back on a node that has just been opened.
const TIME_TO_RETURN: Duration = Duration::from_secs(3);

/// Each workload, with how many pods it had up.
fn note_on(node: &NodeObject) -> Vec<(Workload, usize)> {
    node.metadata.annotations.get(MOVING).and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default()
}

impl Mover {
    /// Takes over what a run that was killed had begun on any of the `leaving` instances, and notes on those of the
    /// next `batch` what is about to be moved, in case this run is killed too.
    pub async fn prepare(&mut self, leaving: &[String], batch: &[String]) -> Result<(), Error> {
        let nodes = self.kube.nodes_of(leaving).await?;
        self.leaving = leaving.to_vec();
        self.catch_up()?;
        let batch = batch.iter().map(String::as_str).collect();
        let (mut fellows, mut notes) = (by_workload(self.pods.iter()), Vec::new());
        fellows.retain(|workload, _| !self.moves.ledger().removed.contains(workload));
        for node in &nodes {
            let noted = note_on(node);
            for (workload, up) in &noted {
                self.moves.ledger().debts.entry(workload.clone()).or_insert_with(|| Debt::inherited(*up));
                self.awaited.insert(workload.clone());
            }
            if !node.is_among(&batch) {
                continue;
            }
            let is_here = |pod: &&Pod| pod.is_up() && pod.spec.node_name == node.metadata.name;
            let here = fellows.iter().filter(|(_, pods)| pods.iter().any(is_here));
            let up = |workload, pods| self.moves.ledger().assess(workload, pods, &BTreeSet::new()).up;
            let mut moving: BTreeMap<_, _> =
                here.map(|(workload, pods)| (workload, up(workload, pods))).collect();
            moving.extend(noted.iter().map(|(workload, up)| (workload, *up)));
            if moving.len() > noted.len() {
                let note = json!(Vec::from_iter(moving)).to_string();
                notes
                    .push((node.metadata.name.clone(), json!({"metadata": {"annotations": {MOVING: note}}})));
            }
        }
        self.nodes =
            nodes.into_iter().filter(|node| node.is_among(&batch)).map(|it| it.metadata.name).collect();
        self.kube.patch_nodes(notes).await.map(drop)
    }
}

impl Kube {
    /// Takes the note off each of these `nodes`, unless one of its workloads still lacks a pod through some fault.
    pub(crate) async fn drop_notes(&self, nodes: &[NodeObject]) -> Result<(), Error> {
        let notes = nodes.iter().map(|node| (&node.metadata.name, note_on(node)));
        let notes: Vec<_> = notes.filter(|(_, note)| !note.is_empty()).collect();
        if notes.is_empty() {
            return Ok(());
        }
        let obsolete = |pods: &Watch<Pod>| -> Vec<String> {
            let pods = by_workload(pods.iter());
            let is_stuck = |(workload, up): &(Workload, usize)| {
                let awaited =
                    Debt::inherited(*up).awaited(workload, pods.get(workload).map_or(&[], Vec::as_slice));
                awaited.iter().any(|pod| pod.trouble.is_fault())
            };
            notes
                .iter()
                .filter(|(_, note)| !note.iter().any(is_stuck))
                .map(|(name, _)| name.to_string())
                .collect()
        };
        let mut pods = Watch::open(self, [PODS.into()]).await?;
        pods.until(TIME_TO_RETURN, |pods| obsolete(pods).len() == notes.len()).await?;
        let patch = json!({"metadata": {"annotations": {MOVING: null}}});
        self.patch_nodes(obsolete(&pods).into_iter().map(|name| (name, patch.clone())).collect())
            .await
            .map(drop)
    }
}
