//! The connection to one cluster: logging in, retrying and paging.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{AsyncBufRead, StreamExt, TryStreamExt, future, stream};
use http::{Method, header};
use http_body_util::BodyExt;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use kube::client::Body;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use crate::Error;
use crate::call_log::LoggedCall;
use crate::error::root_cause;
use crate::resource::with_query;
use crate::token::{self, Token};

/// How many requests one operation has under way at a time.
pub(crate) const CONCURRENCY: usize = 32;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the server lets a request take, or than we ask it to keep a watch open.
const READ_TIMEOUT: Duration = Duration::from_secs(70);
/// Between them they ride out about half a minute.
const RETRIES: u32 = 10;
const RENEWAL_MARGIN: Duration = Duration::from_secs(30);

/// Where a cluster is, in the terms of EKS's `DescribeCluster`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    /// The cluster's name, which tokens are signed for.
    pub cluster: String,
    /// The region whose STS the tokens name.
    pub region: String,
    /// The API server's `https://` address.
    pub url: String,
    /// Base64 of one or more PEM certificates.
    pub certificate_authority: String,
}

/// A client for one cluster. Clones share their connections and their token.
#[derive(Clone)]
pub struct Kube(Arc<Connection>);

struct Connection {
    endpoint: Endpoint,
    client: kube::Client,
    credentials: SharedCredentialsProvider,
    token: Mutex<Option<Token>>,
    has_answered: AtomicBool,
}

pub(crate) struct Request {
    method: Method,
    path: String,
    accept: &'static str,
    content_type: &'static str,
    body: Vec<u8>,
    retries: u32,
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        let json = "application/json";
        Self { method, path: path.into(), accept: json, content_type: json, body: vec![], retries: RETRIES }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn merge(path: impl Into<String>, patch: &Value) -> Self {
        Self { content_type: "application/merge-patch+json", ..Self::new(Method::PATCH, path).body(patch) }
    }

    /// Server-side apply, which takes over any field that another manager has set differently.
    pub fn apply(path: &str, object: &Value, field_manager: &str) -> Self {
        let path =
            with_query(&format!("{path}?force=true&fieldValidation=Strict"), "fieldManager", field_manager);
        Self { content_type: "application/apply-patch+yaml", ..Self::new(Method::PATCH, path).body(object) }
    }

    pub fn body(self, body: &Value) -> Self {
        Self { body: body.to_string().into_bytes(), ..self }
    }

    pub fn metadata_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1", ..self }
    }

    /// For a caller that knows better when to try again.
    pub fn once(self) -> Self {
        Self { retries: 0, ..self }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path.split('?').next().unwrap_or_default())
    }
}

pub(crate) struct Listing<T> {
    pub items: Vec<T>,
    pub version: String,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: Position,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Position {
    resource_version: String,
    r#continue: String,
}

impl fmt::Debug for Kube {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kube").field(&self.0.endpoint.url).finish()
    }
}

impl Kube {
    /// Makes a client without touching the network. Call it inside a Tokio runtime.
    pub fn connect(endpoint: Endpoint, credentials: SharedCredentialsProvider) -> Result<Self, Error> {
        let client = https_client(&endpoint).map_err(|cause| {
            let Endpoint { cluster, url, .. } = &endpoint;
            Error::Invalid(format!("the endpoint of cluster {cluster} ({url}) cannot be used: {cause}"))
        })?;
        let (token, has_answered) = Default::default();
        Ok(Self(Arc::new(Connection { endpoint, client, credentials, token, has_answered })))
    }

    /// Checks with one cheap call that the cluster answers and lets the caller list its nodes.
    pub async fn probe(&self) -> Result<(), Error> {
        self.send(Request::get("/api/v1/nodes?limit=1").metadata_only()).await.map(drop)
    }

    /// Probes until the cluster lets the caller in, since a new access entry takes some seconds to work.
    /// (EKS User Guide, creating-access-entries.html.)
    ///
    /// An endpoint that does not answer is reported at once.
    pub async fn await_access(&self, timeout: Duration) -> Result<(), Error> {
        let started = Instant::now();
        let mut attempt = 0;
        loop {
            match self.probe().await {
                Err(error) if error.is_denied() && started.elapsed() < timeout => {
                    sleep(backoff(attempt).min(Duration::from_secs(1))).await;
                }
                outcome => return outcome,
            }
            attempt += 1;
        }
    }

    pub(crate) async fn send(&self, request: Request) -> Result<String, Error> {
        self.exchange(&request, text).await
    }

    pub(crate) async fn read<T: DeserializeOwned>(&self, request: Request) -> Result<T, Error> {
        parse(&self.send(request).await?)
    }

    pub(crate) async fn stream(&self, request: Request) -> Result<impl AsyncBufRead + use<>, Error> {
        let body = self.exchange(&request, |body| future::ready(Ok(body))).await?;
        Ok(body.into_data_stream().map_err(std::io::Error::other).into_async_read())
    }

    pub(crate) async fn list<T: DeserializeOwned>(&self, request: Request) -> Result<Listing<T>, Error> {
        // Pages follow `limit` and `continue`. Kubernetes reference, "Kubernetes API Concepts".
        let first_page = with_query(&request.path, "limit", "500");
        let mut path = first_page.clone();
        let mut items = Vec::new();
        loop {
            let page: Page<T> = self.read(Request { accept: request.accept, ..Request::get(path) }).await?;
            items.extend(page.items.into_iter().flatten());
            if page.metadata.r#continue.is_empty() {
                return Ok(Listing { items, version: page.metadata.resource_version });
            }
            path = with_query(&first_page, "continue", &page.metadata.r#continue);
        }
    }

    async fn exchange<T, Reply: Future<Output = kube::Result<T>>>(
        &self,
        request: &Request,
        read: impl Fn(Body) -> Reply,
    ) -> Result<T, Error> {
        let mut rejected_token = None;
        let mut attempt = 0;
        loop {
            let token = self.token(rejected_token.as_deref()).await?;
            let message = http::Request::builder()
                .method(&request.method)
                .uri(&request.path)
                .header(header::AUTHORIZATION, format!("Bearer {token}"))
                .header(header::USER_AGENT, concat!("eksmith/", env!("CARGO_PKG_VERSION")))
                .header(header::ACCEPT, request.accept)
                .header(header::CONTENT_TYPE, request.content_type)
                .body(Body::from(request.body.clone()))
                .map_err(|cause| Error::Invalid(format!("cannot send {request}: {cause}")))?;
            let reply = self.attempt(request, message, &read).await;
            // An endpoint that has never answered is out of reach rather than in trouble: say so at once.
            let answered = !reply.as_ref().is_err_and(Error::is_unreachable);
            let has_answered = self.0.has_answered.fetch_or(answered, Ordering::Relaxed) || answered;
            match reply {
                Err(Error::Unauthenticated { .. }) if rejected_token.is_none() => {
                    rejected_token = Some(token)
                }
                Err(error) if error.is_transient() && has_answered && attempt < request.retries => {
                    sleep(backoff(attempt)).await;
                    attempt += 1;
                }
                outcome => return outcome,
            }
        }
    }

    /// Sends one HTTP request, and logs it.
    async fn attempt<T, Reply: Future<Output = kube::Result<T>>>(
        &self,
        request: &Request,
        message: http::Request<Body>,
        read: impl Fn(Body) -> Reply,
    ) -> Result<T, Error> {
        let Endpoint { cluster, url, .. } = &self.0.endpoint;
        let unreachable = |error| Error::Unreachable { url: url.clone(), cause: root_cause(&error) };
        let mut call = LoggedCall::start("Kubernetes", request);
        let reply =
            self.0.client.send(message).await.inspect_err(|_| call.unanswered()).map_err(unreachable)?;
        // k8s.io/apiserver, pkg/apis/audit/types.go, `HeaderAuditID`.
        let request_id = reply.headers().get("audit-id").and_then(|id| id.to_str().ok()).map(String::from);
        let status = reply.status().as_u16();
        call.answered(status, request_id.as_deref());
        match status {
            ..=399 => read(reply.into_body()).await.map_err(unreachable),
            401 => Err(Error::Unauthenticated { cluster: cluster.clone(), request_id }),
            _ => {
                let body = text(reply.into_body()).await.map_err(unreachable)?;
                // The API server sends a Status, but a proxy or an unknown path answers in plain text.
                let parsed: Value = serde_json::from_str(&body).unwrap_or_default();
                let message = parsed["message"].as_str().unwrap_or(body.trim()).to_owned();
                Err(Error::Refused { request: request.to_string(), status, message, request_id })
            }
        }
    }

    async fn token(&self, rejected: Option<&str>) -> Result<String, Error> {
        let Connection { endpoint, credentials, token, .. } = &*self.0;
        let mut current = token.lock().await;
        if let Some(Token { value, expires }) = &*current
            && *expires > SystemTime::now() + RENEWAL_MARGIN
            && Some(value.as_str()) != rejected
        {
            return Ok(value.clone());
        }
        let credentials = credentials.provide_credentials().await;
        let credentials = credentials.map_err(|error| Error::Credentials(root_cause(&error)))?;
        let fresh = token::mint(&credentials, &endpoint.region, &endpoint.cluster, SystemTime::now());
        Ok(current.insert(fresh).value.clone())
    }
}

async fn text(body: Body) -> kube::Result<String> {
    String::from_utf8(body.collect_bytes().await?.into()).map_err(kube::Error::FromUtf8)
}

fn https_client(endpoint: &Endpoint) -> Result<kube::Client, Box<dyn std::error::Error>> {
    let url: http::Uri = endpoint.url.parse()?;
    if url.scheme() != Some(&http::uri::Scheme::HTTPS) {
        return Err("a token is only sent over HTTPS".into());
    }
    let bundle = BASE64_STANDARD.decode(&endpoint.certificate_authority).unwrap_or_default();
    let authorities: Vec<_> = pem::parse_many(bundle)?.into_iter().map(pem::Pem::into_contents).collect();
    if authorities.is_empty() {
        return Err("its certificate authority is not base64 of PEM certificates".into());
    }
    let proxy = Matcher::from_env().intercept(&url);
    let mut config = kube::Config::new(url);
    config.proxy_url = proxy.as_ref().map(with_login).transpose()?;
    config.root_cert = Some(authorities);
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.read_timeout = Some(READ_TIMEOUT);
    config.reset_reader_on_write = true;
    // It would take a disruption budget's 429 for throttling.
    config.default_retry = false;
    Ok(config.try_into()?)
}

/// The matcher takes a proxy's user and password out of its URL, and the client looks for them there.
fn with_login(proxy: &Intercept) -> Result<http::Uri, Box<dyn std::error::Error>> {
    let Some(header) = proxy.basic_auth() else { return Ok(proxy.uri().clone()) };
    let login = BASE64_STANDARD.decode(header.to_str()?.trim_start_matches("Basic "))?;
    let start = format!("://{}@", percent_encode(&login, NON_ALPHANUMERIC));
    Ok(proxy.uri().to_string().replacen("://", &start, 1).parse()?)
}

pub(crate) fn parse<T: DeserializeOwned>(reply: &str) -> Result<T, Error> {
    serde_json::from_str(reply)
        .map_err(|cause| Error::Invalid(format!("cannot understand the Kubernetes API's reply: {cause}")))
}

/// Doubles up to a few seconds, with jitter so that requests that failed together do not return together.
pub(crate) fn backoff(attempt: u32) -> Duration {
    let ceiling = 100 << attempt.min(6);
    Duration::from_millis(ceiling / 2 + RandomState::new().hash_one(attempt) % (ceiling / 2))
}

/// Runs calls side by side, and gives their results in the same order or the first error.
pub(crate) fn concurrently<T, Call: Future<Output = Result<T, Error>>>(
    calls: impl IntoIterator<Item = Call>,
) -> impl Future<Output = Result<Vec<T>, Error>> {
    stream::iter(Vec::from_iter(calls)).buffered(CONCURRENCY).try_collect()
}
