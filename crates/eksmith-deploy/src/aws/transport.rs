//! Sockets, timeouts and retries, which all clients share.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_sts::config::retry::{ClassifyRetry, RetryAction, RetryPartition, TokenBucket};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::{Connector, tls};
use aws_smithy_runtime_api::client::http::{SharedHttpClient, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::interceptors::context::InterceptorContext;
use aws_smithy_runtime_api::client::retries::classifiers::{RetryClassifierPriority, RetryReason};
use aws_smithy_types::retry::ErrorKind;

/// The SDK's own client reads the system's TLS roots as soon as it is configured. This one does so at the
/// first request, which `token` usually never makes.
pub fn http_client() -> SharedHttpClient {
    let connectors = Mutex::new(BTreeMap::new());
    http_client_fn(move |settings, components| {
        let connect = || {
            let mut builder = Connector::builder()
                .tls_provider(tls::Provider::Rustls(CryptoMode::AwsLc))
                .proxy_config(ProxyConfig::from_env())
                .connector_settings(settings.clone());
            builder.set_sleep_impl(components.sleep_impl());
            SharedHttpConnector::new(builder.build())
        };
        let mut connectors = connectors.lock().unwrap_or_else(PoisonError::into_inner);
        connectors
            .entry((settings.connect_timeout(), settings.read_timeout()))
            .or_insert_with(connect)
            .clone()
    })
}

pub fn timeouts() -> TimeoutConfig {
    TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(5))
        .operation_attempt_timeout(Duration::from_secs(60))
        .operation_timeout(Duration::from_secs(300))
        .build()
}

/// With the SDK's jitter, these sit out about a minute of solid throttling.
pub fn retries() -> RetryConfig {
    RetryConfig::standard()
        .with_max_attempts(20)
        .with_initial_backoff(Duration::from_millis(100))
        .with_max_backoff(Duration::from_secs(10))
}

/// The SDK's retry budget runs dry when a hundred stacks start at once. The cap on calls does its job here.
pub fn retry_partition() -> RetryPartition {
    RetryPartition::custom("eksmith").token_bucket(TokenBucket::unlimited()).build()
}

/// Spares the user a minute of retries that cannot help.
///
/// A service that has never answered is at a wrong address, not in an outage. And credentials that AWS calls
/// expired would be sent again as they are.
#[derive(Debug, Default)]
pub struct NoFutileRetries {
    answered: AtomicBool,
    misses: AtomicU32,
}

impl ClassifyRetry for NoFutileRetries {
    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        if context.response().is_some() {
            self.answered.store(true, Ordering::Relaxed);
        }
        if self.answered.load(Ordering::Relaxed) || self.misses.fetch_add(1, Ordering::Relaxed) < 2 {
            RetryAction::NoActionIndicated
        } else {
            RetryAction::RetryForbidden
        }
    }

    fn classify_retry_v2(&self, context: &InterceptorContext, so_far: &RetryAction) -> RetryAction {
        match so_far {
            RetryAction::RetryIndicated(RetryReason::RetryableError {
                kind: ErrorKind::ClientError, ..
            }) => RetryAction::RetryForbidden,
            _ => self.classify_retry(context),
        }
    }

    fn priority(&self) -> RetryClassifierPriority {
        RetryClassifierPriority::run_after(RetryClassifierPriority::transient_error_classifier())
    }

    fn name(&self) -> &'static str {
        "no futile retries"
    }
}
