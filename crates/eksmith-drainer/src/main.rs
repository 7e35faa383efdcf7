//! The Lambda function that drains a node before Auto Scaling ends its instance.
//!
//! EventBridge calls it with each termination lifecycle action. `CLUSTER_NAME` names the cluster, and the
//! hook's notification metadata is the drain timeout in seconds.

mod action;

use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_sdk_autoscaling::error::{DisplayErrorContext, ProvideErrorMetadata};
use aws_sdk_lambda::types::InvocationType;
use eksmith_kube::{DEREGISTRATION, DrainOptions, Endpoint, Kube, Targets};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::action::LifecycleAction;

/// What an invocation keeps of its time for handing over to the next.
const HANDOVER: Duration = Duration::from_secs(20);
const ACCESS_TIMEOUT: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_secs(5);

struct Drainer {
    cluster: String,
    aws: SdkConfig,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let cluster = std::env::var("CLUSTER_NAME").map_err(|_| "CLUSTER_NAME is not set")?;
    let drainer = Drainer { cluster, aws: aws_config::load_from_env().await };
    lambda_runtime::run(service_fn(|event| drainer.handle(event))).await
}

impl Drainer {
    /// An error makes Lambda deliver the event again.
    async fn handle(&self, LambdaEvent { payload, context }: LambdaEvent<Value>) -> Result<(), Error> {
        let action = LifecycleAction::read(&payload)?;
        let handover = context.deadline() - HANDOVER.min(time_until(context.deadline()) / 4);
        let stop = handover.min(action.deadline);

        let heartbeats = async {
            if let Some(time) = action.heartbeat_time(SystemTime::now(), stop) {
                sleep(time_until(time)).await;
                self.send_heartbeat(&action).await;
            }
            sleep(time_until(stop)).await;
        };
        let finished = tokio::select! {
            () = self.drain_or_give_up(&action) => true,
            () = heartbeats => false,
        };

        if finished {
            self.complete(&action).await
        } else if stop == action.deadline {
            println!("{}: the drain timeout is up", action.instance_id);
            self.complete(&action).await
        } else {
            println!("{}: carrying on in a new invocation", action.instance_id);
            let invoke =
                aws_sdk_lambda::Client::new(&self.aws).invoke().function_name(context.invoked_function_arn);
            let invoke = invoke
                .invocation_type(InvocationType::Event)
                .payload(payload.to_string().into_bytes().into());
            invoke.send().await.map(drop).map_err(explained)
        }
    }

    /// An outage is worth waiting out. A cluster that is gone, or that shuts us out, is not.
    async fn drain_or_give_up(&self, action: &LifecycleAction) {
        while let Err(error) = self.drain(&action.instance_id).await {
            println!("{}: {error}", action.instance_id);
            if error.downcast_ref().is_some_and(|error: &eksmith_kube::Error| !error.is_transient()) {
                return;
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn drain(&self, instance_id: &str) -> Result<(), Error> {
        let Some(kube) = self.connect().await? else {
            println!("{instance_id}: cluster {} is gone", self.cluster);
            return Ok(());
        };
        kube.await_access(ACCESS_TIMEOUT).await?;
        let instance = [instance_id.to_owned()];
        // Whatever goes wrong with this must not keep the node from being drained.
        let is_target = kube.leave_load_balancers(&instance).await.unwrap_or_else(|error| {
            println!("{instance_id}: {error}");
            false
        });
        let deregistered = sleep(if is_target { DEREGISTRATION } else { Duration::ZERO });
        // The instance ends whatever we do, so an eviction is the best that any pod can get.
        let options = DrainOptions { timeout: Duration::MAX, evict_unowned: true, ..DrainOptions::default() };
        kube.drain(Targets::instances(instance), options, |event| println!("{instance_id}: {event}")).await?;
        deregistered.await;
        Ok(())
    }

    /// Asks EKS each time, since a cluster's certificate authority can rotate.
    /// EKS API Reference, "ActivateCertificateAuthority".
    async fn connect(&self) -> Result<Option<Kube>, Error> {
        let reply = aws_sdk_eks::Client::new(&self.aws).describe_cluster().name(&self.cluster).send().await;
        let cluster = match reply {
            Err(error) if error.code() == Some("ResourceNotFoundException") => return Ok(None),
            reply => reply.map_err(explained)?.cluster.ok_or("EKS described no cluster")?,
        };
        let (Some(url), Some(certificate_authority)) =
            (cluster.endpoint, cluster.certificate_authority.and_then(|authority| authority.data))
        else {
            return Ok(None);
        };
        let region = self.aws.region().ok_or("no region is set")?.to_string();
        let endpoint = Endpoint { cluster: self.cluster.clone(), region, url, certificate_authority };
        Ok(Some(Kube::connect(endpoint, self.aws.credentials_provider().ok_or("there are no credentials")?)?))
    }

    async fn send_heartbeat(&self, action: &LifecycleAction) {
        let heartbeat = aws_sdk_autoscaling::Client::new(&self.aws)
            .record_lifecycle_action_heartbeat()
            .auto_scaling_group_name(&action.group)
            .lifecycle_hook_name(&action.hook)
            .lifecycle_action_token(&action.token)
            .instance_id(&action.instance_id);
        // The hook waits for two hours, so later invocations make up for one that is lost.
        if let Ok(Err(error)) = timeout(RETRY_PAUSE, heartbeat.send()).await {
            println!("{}: the heartbeat failed: {}", action.instance_id, explained(error));
        }
    }

    async fn complete(&self, action: &LifecycleAction) -> Result<(), Error> {
        let completion = aws_sdk_autoscaling::Client::new(&self.aws)
            .complete_lifecycle_action()
            .auto_scaling_group_name(&action.group)
            .lifecycle_hook_name(&action.hook)
            .lifecycle_action_token(&action.token)
            .instance_id(&action.instance_id)
            .lifecycle_action_result("CONTINUE");
        match completion.send().await {
            // No such action is active: it has timed out, or the event came twice.
            Err(error) if error.code() == Some("ValidationError") => {
                println!("{}: {}", action.instance_id, error.message().unwrap_or("the action is over"));
                Ok(())
            }
            outcome => outcome.map(drop).map_err(explained),
        }
    }
}

fn time_until(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::now()).unwrap_or_default()
}

/// The SDK's errors say what happened only in their sources.
fn explained(error: impl std::error::Error) -> Error {
    DisplayErrorContext(error).to_string().into()
}
