//! Calls one method of `Kube`, and prints its events and then its result as lines of JSON.
//! The tests in `tests/test_kube_*.py` drive the crate through it.
//!
//! The cluster comes from `CLUSTER_NAME`, `CLUSTER_URL`, `CLUSTER_CA` and `AWS_REGION`.

use std::env;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use eksmith_kube::{DrainOptions, Endpoint, Error, Kube, ObjectRef, Targets, token};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Hands out the comma-separated keys of `AWS_ACCESS_KEY_ID` in turn, as a provider that refreshes would.
/// All but the last one expire after `KEY_SECONDS`, if that is set.
#[derive(Debug, Default)]
struct RotatingKeys(AtomicUsize);

impl RotatingKeys {
    fn next(&self) -> Credentials {
        let keys = variable("AWS_ACCESS_KEY_ID");
        let keys: Vec<_> = keys.split(',').collect();
        let turn = self.0.fetch_add(1, Ordering::Relaxed).min(keys.len() - 1);
        let lifetime = env::var("KEY_SECONDS").ok().filter(|_| turn < keys.len() - 1);
        let expiry = lifetime.map(|lifetime| SystemTime::now() + seconds(&lifetime));
        let session = env::var("AWS_SESSION_TOKEN").ok();
        Credentials::new(keys[turn], variable("AWS_SECRET_ACCESS_KEY"), session, expiry, "example")
    }
}

impl ProvideCredentials for RotatingKeys {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::ready(Ok(self.next()))
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}

fn parse<T: DeserializeOwned>(argument: &str) -> T {
    serde_json::from_str(argument).expect("an argument is not the JSON that its method takes")
}

fn seconds(argument: &str) -> Duration {
    Duration::from_secs_f64(parse(argument))
}

async fn call(arguments: Vec<String>) -> Result<Value, Error> {
    let (cluster, region) = (variable("CLUSTER_NAME"), variable("AWS_REGION"));
    let endpoint = Endpoint {
        cluster: cluster.clone(),
        region: region.clone(),
        url: variable("CLUSTER_URL"),
        certificate_authority: variable("CLUSTER_CA"),
    };
    let kube = Kube::connect(endpoint, SharedCredentialsProvider::new(RotatingKeys::default()))?;
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    Ok(match arguments[..] {
        ["token", time] => {
            let now = SystemTime::UNIX_EPOCH + seconds(time);
            json!(token::mint(&RotatingKeys::default().next(), &region, &cluster, now).value)
        }
        ["probe"] => json!(kube.probe().await?),
        ["await-access", timeout] => json!(kube.await_access(seconds(timeout)).await?),
        ["nodes"] => json!(kube.nodes().await?),
        ["await-ready", ids, at_least, timeout] => {
            json!(kube.await_ready(&parse::<Vec<_>>(ids), parse(at_least), seconds(timeout)).await?)
        }
        ["cordon", ids] => json!(kube.cordon(&parse::<Vec<_>>(ids)).await?),
        ["uncordon", ids] => json!(kube.uncordon(&parse::<Vec<_>>(ids)).await?),
        ["drain", ids, selector, timeout, ref flags @ ..] => {
            let targets = Targets { instance_ids: parse(ids), selector: parse(selector) };
            let options = DrainOptions {
                timeout: seconds(timeout),
                force: flags.contains(&"--force"),
                evict_unowned: flags.contains(&"--evict-unowned"),
                keep_empty_dirs: flags.contains(&"--keep-empty-dirs"),
            };
            json!(kube.drain(targets, options, |event| println!("{}", json!(event))).await?)
        }
        ["blocking-budgets"] => json!(kube.blocking_budgets().await?),
        ["apply", objects, manager] => json!(kube.apply(&parse::<Vec<_>>(objects), manager).await?),
        ["list-labelled", selector] => json!(kube.list_labelled(selector).await?),
        ["delete", object] => json!(kube.delete(&ObjectRef::of(&parse(object))?).await?),
        ["release", object, manager] => json!(kube.release(&ObjectRef::of(&parse(object))?, manager).await?),
        ["ensure-namespace", name] => json!(kube.ensure_namespace(name).await?),
        ["autoscalers"] => json!(kube.autoscalers().await?),
        ["mapped-roles"] => json!(kube.mapped_roles().await?),
        ["map-role", mapping] => json!(kube.map_role(&parse(mapping)).await?),
        ["unmap-role", arn] => json!(kube.unmap_role(arn).await?),
        ["delete-load-balancer-objects", timeout] => {
            json!(kube.delete_load_balancer_objects(seconds(timeout)).await?)
        }
        _ => return Err(Error::Invalid(format!("no method takes {arguments:?}"))),
    })
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // Spawning shows that every method's future can move between threads.
    let line = match tokio::spawn(call(env::args().skip(1).collect())).await.expect("the call panicked") {
        Ok(value) => json!({"ok": value}),
        Err(e) => json!({"error": e.to_string(), "denied": e.is_denied(), "unreachable": e.is_unreachable()}),
    };
    println!("{line}");
}
