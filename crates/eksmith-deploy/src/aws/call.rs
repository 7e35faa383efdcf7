//! The one way to send a request, and what its errors become.

use aws_sdk_sts::operation::RequestId;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::{ErrorMetadata, ProvideErrorMetadata};

use super::{Aws, IamAction};
use crate::{Error, Result};

// Services spell the same fault differently. EC2 API Reference, "Error codes" and "Common Error Types", has
// some of these codes, and the SDK's `aws_runtime::retries::classifiers` those of throttling.
const EXPIRED: [&str; 3] = ["ExpiredToken", "ExpiredTokenException", "RequestExpired"];
const UNKNOWN_KEY: [&str; 6] = [
    "AuthFailure",
    "InvalidAccessKeyId",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];
const DENIED: [&str; 3] = ["AccessDenied", "AccessDeniedException", "UnauthorizedOperation"];
const THROTTLED: [&str; 5] =
    ["RequestLimitExceeded", "SlowDown", "Throttling", "ThrottlingException", "TooManyUpdates"];

impl Aws {
    /// Runs `request` under the shared cap: a builder's `send()`, or a paginator's `send().try_collect()`.
    ///
    /// `action` is the IAM action that it needs.
    pub(crate) fn call<T, E: ProvideErrorMetadata + std::error::Error + 'static>(
        &self,
        action: IamAction,
        request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    ) -> impl Future<Output = Result<T>> {
        let request = self.call_at_once(action, request);
        async move {
            let _place = self.0.calls.acquire().await;
            request.await
        }
    }

    /// The same without waiting for a place, for the lease, which must not expire in a queue.
    pub(crate) fn call_at_once<T, E: ProvideErrorMetadata + std::error::Error + 'static>(
        &self,
        action: IamAction,
        request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    ) -> impl Future<Output = Result<T>> {
        // The SDK's futures are tens of kilobytes, which would add up in every caller's own.
        let (action, request) = (action.name(), Box::pin(request));
        async move {
            self.0.credentials.get().await?;
            request.await.map_err(|error| match &error {
                SdkError::ServiceError(answer) => refusal(action, answer.err().meta(), answer.raw()),
                SdkError::ConstructionFailure(_) => {
                    Error::Failed(format!("{action} cannot be sent: {}", root_cause(&error)))
                }
                _ => Error::Unreachable {
                    action,
                    cause: root_cause(&error),
                    request_id: error.request_id().map(String::from),
                },
            })
        }
    }
}

fn refusal(action: &'static str, answer: &ErrorMetadata, response: &HttpResponse) -> Error {
    let status = response.status().as_u16();
    let code = answer.code().map_or_else(|| format!("HTTP {status}"), str::to_owned);
    let message = answer.message().unwrap_or("no reason given");
    // EC2 appends a kilobyte that only an administrator can decode.
    let message = message.split("Encoded authorization failure message").next().unwrap_or(message);
    let message = message.trim().trim_end_matches('.').to_owned();
    let request_id = response.request_id().map(String::from);
    let among = |codes: &[&str]| codes.contains(&code.as_str());
    if among(&EXPIRED) {
        Error::ExpiredCredentials { request_id }
    } else if among(&UNKNOWN_KEY) {
        Error::BadCredentials { cause: message, request_id }
    } else if among(&DENIED) || status == 403 {
        Error::Denied { action, code, message, request_id }
    } else if among(&THROTTLED) || status == 429 || status >= 500 {
        Error::Overloaded { action, code, message, request_id }
    } else {
        Error::Refused { action, code, message, request_id }
    }
}

/// The last of an error's sources that is a sentence. The outer ones only name the SDK's layers, and the
/// innermost may be a dump of its metadata.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let sentences = chain.filter(|error| !error.is::<ErrorMetadata>()).map(ToString::to_string);
    sentences.last().unwrap_or_default().trim().to_owned()
}

/// The id of the request that failed, if any of an error's sources is AWS's answer.
pub(super) fn request_id_within(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    let mut chain = std::iter::successors(Some(error), |error| error.source());
    chain.find_map(|error| error.downcast_ref::<ErrorMetadata>()?.request_id()).map(String::from)
}
