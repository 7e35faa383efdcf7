//! Why nodes fail to launch or join. AWS knows within seconds, but CloudFormation tells only after many minutes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use eksmith_core::model::GroupKind;
use eksmith_core::plan::GroupRef;
use tokio::time::{Instant, sleep};

use super::Task;
use crate::{Error, Result};

/// A Linux node joins within about two minutes.
const SLOW_TO_JOIN: Duration = Duration::from_mins(4);
/// Instances are not listed before then, to spare calls in the many cases where all goes well.
const TOO_EARLY_TO_TELL: Duration = Duration::from_secs(30);
/// Room for AWS's clock to differ from ours.
const CLOCK_SKEW: Duration = Duration::from_secs(10);

const NOT_JOINING: &str = "the instances cannot reach the cluster, or their kubelet does not start. Check the \
    subnets' route to AWS, the security groups, the node role's access and the `bootstrap` scripts; `aws ec2 \
    get-console-output` shows an instance's boot log. Windows nodes can take ten minutes.";

/// Words of AWS's messages, in lower case, and what they point to. The first match counts.
const CAUSES: [(&[&str], &str); 9] = [
    (
        &["kms", "client.internalerror"],
        "the volumes' KMS key is disabled, or its key policy does not let the role AWSServiceRoleForAutoScaling \
         use it and create grants. That may be the account's default EBS key.",
    ),
    (
        &[
            "vcpulimitexceeded",
            "vcpu capacity",
            "instancelimitexceeded",
            "maxspotinstancecount",
            "max spot instance",
            "quota",
        ],
        "the account's EC2 quota is used up. Raise it in Service Quotas, or make the group smaller.",
    ),
    (
        &["freeaddresses", "free addresses", "free ip addresses"],
        "a subnet has run out of addresses. Give the group other `subnets`.",
    ),
    (
        &["spotmaxpricetoolow", "spot request price"],
        "`spot.maxPrice` is below the Spot price. Raise it or leave it out.",
    ),
    (
        &["capacity"],
        "EC2 has no capacity for this instance type in this zone just now. List more `instanceTypes` or zones.",
    ),
    (
        &["instanceprofile", "instance profile", "iamnoderole"],
        "the instance profile or its role does not exist, or is too new for EC2 to know it.",
    ),
    (
        &["not supported in your requested availability zone", "configuration is currently not supported"],
        "the instance type is not offered in one of the zones. Narrow the group's `zones`.",
    ),
    (
        &["not authorized", "accessdenied"],
        "a policy of the account or its organization forbids this launch, or the image is not shared with it.",
    ),
    (&["nodecreationfailure", "failed to join", "not ready nodes"], NOT_JOINING),
];

fn likely_cause(evidence: &str) -> Option<&'static str> {
    let evidence = evidence.to_lowercase();
    CAUSES.iter().find(|(words, _)| words.iter().any(|word| evidence.contains(word))).map(|(_, cause)| *cause)
}

struct LaunchWatch<'a> {
    task: Task<'a>,
    group: &'a GroupRef,
    began: Instant,
    since: SystemTime,
    scaling_group: Option<String>,
    first_seen: BTreeMap<String, Instant>,
    /// Evidence, by the cause that it points to: each launch fails with another instance id in its message.
    found: Vec<(Option<&'static str>, String)>,
}

impl Task<'_> {
    /// Runs `work`, warns of the group's failing launches meanwhile, and adds their cause to its error.
    pub(super) async fn watching_launches<T>(
        self,
        group: &GroupRef,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut watch = LaunchWatch {
            task: self,
            group,
            began: Instant::now(),
            since: SystemTime::now() - CLOCK_SKEW,
            scaling_group: (group.kind == GroupKind::SelfManaged).then(|| group.name.clone()),
            first_seen: BTreeMap::new(),
            found: Vec::new(),
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = watch.keep_looking() => match never {},
        };
        let Err(mut error) = outcome else { return outcome };
        match &mut error {
            Error::StackFailed(failure) => {
                let of_managed_group = failure.resource_type.as_deref() == Some("AWS::EKS::Nodegroup");
                let suspected = likely_cause(&failure.cause).filter(|_| of_managed_group);
                failure.notes.extend(watch.diagnose(&failure.cause, suspected).await);
            }
            Error::NodesNotReady { diagnosis, .. } => {
                *diagnosis = watch.diagnose("", Some(NOT_JOINING)).await
            }
            Error::InstancesNotStarted { diagnosis, .. } => *diagnosis = watch.diagnose("", None).await,
            _ => {}
        }
        Err(error)
    }
}

fn report(cause: Option<&str>, evidence: &str) -> String {
    let cause = cause.map(|cause| format!("\nLikely cause: {cause}")).unwrap_or_default();
    format!("nodes are not coming up: {evidence}{cause}")
}

impl LaunchWatch<'_> {
    async fn keep_looking(&mut self) -> Infallible {
        loop {
            sleep((self.began.elapsed() / 4).clamp(Duration::from_secs(3), Duration::from_secs(15))).await;
            let known = self.found.len();
            self.look().await;
            self.found[known..].iter().for_each(|(cause, evidence)| self.task.warn(report(*cause, evidence)));
        }
    }

    /// What to add to an error that has `said` this much: the first evidence that is news, or else what is `suspected`.
    async fn diagnose(&mut self, said: &str, suspected: Option<&str>) -> Option<String> {
        self.look().await;
        match self.found.iter().find(|(_, evidence)| !said.contains(evidence)) {
            Some((cause, evidence)) => Some(report(*cause, evidence)),
            None => suspected.map(|cause| format!("Likely cause: {cause}")),
        }
    }

    /// A look that fails is no reason to fail the step.
    async fn look(&mut self) {
        let Ok(Some(evidence)) = self.evidence().await else { return };
        let cause = likely_cause(&evidence);
        if self.found.iter().all(|(known, _)| *known != cause) {
            self.found.push((cause, evidence));
        }
    }

    async fn evidence(&mut self) -> Result<Option<String>> {
        let Task { aws, target, .. } = self.task;
        let managed = match self.group.kind {
            GroupKind::Managed => aws.managed_group(target, &self.group.name).await?,
            GroupKind::SelfManaged => None,
        };
        self.scaling_group = self.scaling_group.take().or_else(|| managed.as_ref()?.asg_name.clone());
        let issue = managed.as_ref().and_then(|group| group.issues.first().cloned());
        let Some(name) = self.scaling_group.clone() else { return Ok(issue) };
        if let Some(evidence) = aws.scaling_failure(&name, self.since).await?.or(issue) {
            return Ok(Some(evidence));
        }
        if self.began.elapsed() < TOO_EARLY_TO_TELL {
            return Ok(None);
        }
        let mut slow = aws.scaling_group(&name).await?.map(|group| group.instance_ids()).unwrap_or_default();
        slow.retain(|id| {
            self.first_seen.entry(id.clone()).or_insert_with(Instant::now).elapsed() >= SLOW_TO_JOIN
        });
        if slow.is_empty() {
            return Ok(None);
        }
        match self.task.run.kube_if_open().await? {
            Ok(kube) => {
                let nodes = kube.nodes().await?;
                slow.retain(|id| {
                    !nodes.iter().any(|node| node.ready && node.instance_id.as_ref() == Some(id))
                });
            }
            // EKS goes on creating a group for as long as its nodes are not Ready.
            Err(_) if managed.is_some_and(|group| group.status == "CREATING") => {}
            Err(_) => slow.clear(),
        }
        Ok((!slow.is_empty())
            .then(|| format!("after minutes of running, not Ready nodes: {}", slow.join(", "))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_point_to_their_cause() {
        for (message, word) in [
            ("Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state", "KMS key"),
            ("Client.InternalError: Client error on launch", "KMS key"),
            ("You have requested more vCPU capacity than your current vCPU limit of 32 allows", "quota"),
            (
                "We currently do not have sufficient p5.48xlarge capacity in the Availability Zone",
                "no capacity",
            ),
            ("There are not enough free addresses in subnet 'subnet-1'", "addresses"),
            ("Value (nodes) for parameter iamInstanceProfile.name is invalid", "instance profile"),
            ("NodeCreationFailure: Instances failed to join the kubernetes cluster", "kubelet"),
        ] {
            assert!(likely_cause(message).is_some_and(|cause| cause.contains(word)), "{message}");
        }
        assert_eq!(likely_cause("Something new"), None);
    }
}
