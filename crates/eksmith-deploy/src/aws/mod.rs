//! Thin adapters over the AWS SDK. Every request goes through [`Aws::call`].

mod actions;
mod call;
mod call_log;
mod cluster;
mod credentials;
mod groups;
mod identities;
mod inventory;
mod keys;
mod machines;
mod owned;
mod stacks;
mod transport;
mod vpc;
pub(crate) mod write;

use std::sync::{Arc, OnceLock};

use aws_config::identity::IdentityCache;
use aws_config::{AppName, BehaviorVersion, SdkConfig};
use eksmith_core::model::{Pairs, Region};
use tokio::sync::{Semaphore, watch};

use actions::IamAction;
use credentials::CachedCredentials;
pub(crate) use groups::ScalingGroup;
pub(crate) use stacks::StackView;
pub(crate) use stacks::live_stack;

/// Calls in flight at once, over all services. One that is backing off keeps its place, which slows the rest.
const CONCURRENT_CALLS: usize = 32;

/// A connection to one region. Clones share credentials, sockets and the cap on concurrent calls.
#[derive(Clone)]
pub struct Aws(Arc<Shared>);

struct Shared {
    region: Region,
    config: SdkConfig,
    credentials: Arc<CachedCredentials>,
    calls: Semaphore,
    clients: Clients,
    /// Has a receiver for each plan that is being carried out.
    interrupted: watch::Sender<bool>,
}

impl Aws {
    /// Reads the SDK's usual configuration. Credentials are loaded by the first call.
    pub async fn connect(region: &Region, profile: Option<&str>) -> Self {
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .region(aws_config::Region::new(region.0.clone()))
            .http_client(call_log::for_credentials(transport::http_client()))
            .identity_cache(IdentityCache::no_cache());
        if let Some(profile) = profile {
            loader = loader.profile_name(profile);
        }
        let loaded = loader.load().await;
        let credentials = Arc::new(CachedCredentials::new(&loaded, profile));
        // Set after loading, so that the credential providers keep their own short timeouts and few retries.
        let mut config = loaded
            .into_builder()
            .credentials_provider(credentials.shared())
            .http_client(transport::http_client())
            .retry_config(transport::retries())
            .timeout_config(transport::timeouts());
        config.set_app_name(AppName::new(concat!("eksmith-", env!("CARGO_PKG_VERSION"))).ok());
        Self(Arc::new(Shared {
            region: region.clone(),
            config: config.build(),
            credentials,
            calls: Semaphore::new(CONCURRENT_CALLS),
            clients: Clients::default(),
            interrupted: watch::Sender::new(false),
        }))
    }

    /// The region that it was made for.
    pub fn region(&self) -> &Region {
        &self.0.region
    }

    /// Stops every plan that is being carried out on this connection, now or later, and waits until each has
    /// undone what it would otherwise leave half done. The plans' futures must go on being polled meanwhile.
    pub async fn interrupt(&self) {
        self.0.interrupted.send_replace(true);
        self.0.interrupted.closed().await;
    }

    pub(crate) fn interruptions(&self) -> watch::Receiver<bool> {
        self.0.interrupted.subscribe()
    }
}

/// One accessor for each service, which makes its client on first use.
macro_rules! clients {
    ($($service:ident: $sdk:ident,)*) => {
        #[derive(Default)]
        struct Clients {
            $($service: OnceLock<$sdk::Client>,)*
        }

        impl Aws {
            $(pub(crate) fn $service(&self) -> &$sdk::Client {
                self.0.clients.$service.get_or_init(|| {
                    let config = $sdk::config::Builder::from(&self.0.config)
                        .retry_partition(transport::retry_partition())
                        .retry_classifier(transport::NoFutileRetries::default())
                        .interceptor(call_log::EveryAttempt);
                    $sdk::Client::from_conf(config.build())
                })
            })*
        }
    };
}

clients! {
    autoscaling: aws_sdk_autoscaling,
    cloudformation: aws_sdk_cloudformation,
    ec2: aws_sdk_ec2,
    eks: aws_sdk_eks,
    elb: aws_sdk_elasticloadbalancing,
    elbv2: aws_sdk_elasticloadbalancingv2,
    iam: aws_sdk_iam,
    kms: aws_sdk_kms,
    logs: aws_sdk_cloudwatchlogs,
    s3: aws_sdk_s3,
    ssm: aws_sdk_ssm,
    sts: aws_sdk_sts,
}

/// Tags, parameters or outputs, as the SDK lists them.
pub(crate) fn pairs<'a>(items: impl Iterator<Item = (Option<&'a str>, Option<&'a str>)>) -> Pairs {
    items.filter_map(|(key, value)| Some((key?.to_owned(), value.unwrap_or_default().to_owned()))).collect()
}
