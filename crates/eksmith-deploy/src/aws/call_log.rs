//! Hands each HTTP request that the SDK sends to the [log of calls](eksmith_kube::call_log).

use aws_sdk_sts::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_sts::operation::RequestId;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::interceptors::context::{
    BeforeTransmitInterceptorContextRef, FinalizerInterceptorContextRef,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse, Metadata};
use aws_smithy_types::config_bag::{Storable, StoreReplace};
use eksmith_kube::call_log::{self, LoggedCall};
use url::{Url, form_urlencoded};

/// Logs the requests of a service's client, so that each page and each retry has a line.
#[derive(Debug)]
pub struct EveryAttempt;

#[derive(Debug)]
struct UnderWay(LoggedCall);

impl Storable for UnderWay {
    type Storer = StoreReplace<Self>;
}

impl Intercept for EveryAttempt {
    fn name(&self) -> &'static str {
        "log every attempt"
    }

    fn read_before_transmit(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        state: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(operation) = state.load::<Metadata>().filter(|_| call_log::is_on()) {
            let call = LoggedCall::start(operation.service(), operation.name());
            state.interceptor_state().store_put(UnderWay(call));
        }
        Ok(())
    }

    fn read_after_attempt(
        &self,
        context: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        state: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(UnderWay(call)) = state.get_mut_from_interceptor_state::<UnderWay>() {
            finish(call, context.response());
        }
        Ok(())
    }
}

fn finish(call: &mut LoggedCall, response: Option<&HttpResponse>) {
    match response {
        Some(response) => call.answered(response.status().as_u16(), response.request_id()),
        None => call.unanswered(),
    }
}

/// Logs the requests of the credential providers, whose clients take no interceptor.
pub fn for_credentials(client: SharedHttpClient) -> SharedHttpClient {
    http_client_fn(move |settings, components| {
        SharedHttpConnector::new(CredentialsConnector(client.http_connector(settings, components)))
    })
}

#[derive(Debug)]
struct CredentialsConnector(SharedHttpConnector);

impl HttpConnector for CredentialsConnector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let mut call = LoggedCall::start("Credentials", operation(&request));
        let reply = self.0.call(request);
        HttpConnectorFuture::new(async move {
            let reply = reply.await;
            finish(&mut call, reply.as_ref().ok());
            reply
        })
    }
}

/// STS's action, or else the verb and the host. Even the path may be a secret, as a container's is.
fn operation(request: &HttpRequest) -> String {
    let mut form = form_urlencoded::parse(request.body().bytes().unwrap_or_default());
    match form.next() {
        Some((key, action)) if key == "Action" => action.into_owned(),
        _ => {
            let url = Url::parse(request.uri()).ok();
            format!("{} {}", request.method(), url.as_ref().and_then(Url::host_str).unwrap_or_default())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_for_credentials_is_named_without_its_secrets() {
        let mut request = HttpRequest::get("https://me:secret@portal.example/secret?token=secret").unwrap();
        assert_eq!(operation(&request), "GET portal.example");
        *request.body_mut() = r#"{"refreshToken": "secret&Action=secret"}"#.into();
        assert_eq!(operation(&request), "GET portal.example");
        *request.body_mut() = "Action=AssumeRoleWithWebIdentity&WebIdentityToken=secret".into();
        assert_eq!(operation(&request), "AssumeRoleWithWebIdentity");
    }
}
