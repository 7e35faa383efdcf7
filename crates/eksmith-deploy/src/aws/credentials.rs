//! One cache of credentials, for AWS calls and Kubernetes tokens alike.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use aws_config::SdkConfig;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use eksmith_kube::token::{self, Token};
use tokio::sync::Mutex;

use super::call::{request_id_within, root_cause};
use super::{Aws, call_log, transport};
use crate::{Error, Result};

/// How long before their end credentials are renewed.
const MARGIN: Duration = Duration::from_secs(120);
/// How long an answer stands whatever it was, so that concurrent calls do not each run the provider.
const REST: Duration = Duration::from_secs(10);
/// Leaves a `credential_process` time to ask for a second factor.
const LOAD_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub struct CachedCredentials {
    chain: Option<SharedCredentialsProvider>,
    profile: Option<String>,
    last: Mutex<Option<(Instant, Result<Credentials>)>>,
}

impl CachedCredentials {
    pub fn new(config: &SdkConfig, profile: Option<&str>) -> Self {
        let chain = profile.map(|name| of_profile(config, name)).or_else(|| config.credentials_provider());
        Self { chain, profile: profile.map(str::to_owned), last: Mutex::default() }
    }

    pub fn shared(self: &Arc<Self>) -> SharedCredentialsProvider {
        (self.clone() as Arc<dyn ProvideCredentials>).into()
    }

    pub async fn get(&self) -> Result<Credentials> {
        let mut last = self.last.lock().await;
        let previous = match last.clone() {
            Some((at, answer)) if at.elapsed() < REST => return answer,
            Some((_, Ok(credentials))) if lasts(&credentials, MARGIN) => return Ok(credentials),
            other => other.and_then(|(_, answer)| answer.ok()),
        };
        let still_good = |error| previous.filter(|old| lasts(old, Duration::ZERO)).ok_or(error);
        let answer = self.load().await.or_else(still_good);
        *last = Some((Instant::now(), answer.clone()));
        answer
    }

    async fn load(&self) -> Result<Credentials> {
        let missing = || Error::NoCredentials { profile: self.profile.clone() };
        let loading = self.chain.as_ref().ok_or_else(missing)?.provide_credentials();
        match tokio::time::timeout(LOAD_TIMEOUT, loading).await {
            Ok(Ok(credentials)) if lasts(&credentials, Duration::ZERO) => Ok(credentials),
            Ok(Ok(_)) => Err(Error::ExpiredCredentials { request_id: None }),
            Ok(Err(CredentialsError::CredentialsNotLoaded(_))) => Err(missing()),
            Ok(Err(error)) => Err(match (root_cause(&error), request_id_within(&error)) {
                // The providers have no type for it.
                (cause, request_id) if cause.to_lowercase().contains("expired") => {
                    Error::ExpiredCredentials { request_id }
                }
                (cause, request_id) => Error::BadCredentials { cause, request_id },
            }),
            Err(_) => {
                Err(Error::BadCredentials { cause: "their provider did not answer".into(), request_id: None })
            }
        }
    }
}

/// The SDK's chain would put keys in the environment first, and so act on another account than the one named.
fn of_profile(config: &SdkConfig, name: &str) -> SharedCredentialsProvider {
    let settings = ProviderConfig::without_region()
        .with_region(config.region().cloned())
        .with_use_fips(config.use_fips())
        .with_use_dual_stack(config.use_dual_stack())
        .with_behavior_version(config.behavior_version())
        .with_http_client(call_log::for_credentials(transport::http_client()));
    SharedCredentialsProvider::new(
        ProfileFileCredentialsProvider::builder().configure(&settings).profile_name(name).build(),
    )
}

fn lasts(credentials: &Credentials, margin: Duration) -> bool {
    credentials.expiry().is_none_or(|end| end > SystemTime::now() + margin)
}

impl ProvideCredentials for CachedCredentials {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async { self.get().await.map_err(CredentialsError::provider_error) })
    }
}

impl Aws {
    /// The caller's credentials, loaded once and renewed shortly before they end.
    pub(crate) async fn credentials(&self) -> Result<Credentials> {
        self.0.credentials.get().await
    }

    /// A token for the Kubernetes API of the cluster of this name. Signing it takes no call.
    pub async fn kube_token(&self, cluster: &str) -> Result<Token> {
        Ok(token::mint(&self.credentials().await?, &self.region().0, cluster, SystemTime::now()))
    }
}
