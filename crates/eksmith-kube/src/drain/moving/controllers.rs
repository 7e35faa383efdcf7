//! How many pods a controller wants.

use serde::Deserialize;

use super::ledger::Workload;
use crate::client::Request;
use crate::resource::{Condition, Object};
use crate::{Error, Kube};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wishes {
    replicas: Option<usize>,
    parallelism: usize,
    completions: Option<usize>,
    suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Progress {
    succeeded: usize,
    conditions: Vec<Condition>,
}

fn wanted(Object { metadata, spec, status }: &Object<Wishes, Progress>) -> usize {
    let is_over = status.conditions.iter().any(|it| it.holds("Complete") || it.holds("Failed"));
    match (spec.replicas, spec.completions) {
        _ if metadata.deletion_timestamp.is_some() => 0,
        (Some(replicas), _) => replicas,
        _ if is_over || spec.suspend => 0,
        (None, Some(completions)) => spec.parallelism.min(completions.saturating_sub(status.succeeded)),
        // Such a Job starts no further pod once one has succeeded. Kubernetes docs, "Jobs".
        (None, None) if status.succeeded > 0 => 0,
        (None, None) => spec.parallelism,
    }
}

impl Kube {
    /// Absent for a kind of controller that is not built into Kubernetes, or that the caller may not read.
    pub(super) async fn pods_wanted_by(&self, workload: &Workload) -> Result<Option<usize>, Error> {
        let Workload { namespace, kind, name } = workload;
        let api = match kind.as_str() {
            "Deployment" | "ReplicaSet" | "StatefulSet" => "apis/apps/v1",
            "Job" => "apis/batch/v1",
            "ReplicationController" => "api/v1",
            _ => return Ok(None),
        };
        let path = format!("/{api}/namespaces/{namespace}/{}s/{name}", kind.to_lowercase());
        match self.read(Request::get(path)).await {
            Ok(controller) => Ok(Some(wanted(&controller))),
            Err(error) if error.has_status(404) => Ok(Some(0)),
            Err(error) if error.has_status(403) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_job_wants_only_the_pods_that_it_would_still_start() {
        let done = json!({"conditions": [{"type": "Failed", "status": "True"}]});
        for (spec, status, expected) in [
            (json!({"replicas": 3}), json!({}), 3),
            (json!({"parallelism": 4, "completions": 5}), json!({"succeeded": 3}), 2),
            (json!({"parallelism": 4}), json!({}), 4),
            (json!({"parallelism": 4}), json!({"succeeded": 1}), 0),
            (json!({"parallelism": 1, "completions": 1}), done, 0),
        ] {
            let controller = json!({"metadata": {}, "spec": spec, "status": status});
            assert_eq!(super::wanted(&serde_json::from_value(controller).unwrap()), expected, "{spec}");
        }
    }
}
