//! The one way to send a request, and what its errors become.

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::{ErrorMetadata, ProvideErrorMetadata};

use super::Aws;
use crate::{Error, Result};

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
    /// `action` is the IAM action that it needs, such as `eks:DescribeCluster`.
    pub(crate) fn call<T, E: ProvideErrorMetadata + std::error::Error + 'static>(
        &self,
        action: &'static str,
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
        action: &'static str,
        request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    ) -> impl Future<Output = Result<T>> {
        // The SDK's futures are tens of kilobytes, which would add up in every caller's own.
        let request = Box::pin(request);
        async move {
            self.0.credentials.get().await?;
            request.await.map_err(|error| match &error {
                SdkError::ServiceError(answer) => refusal(action, answer.err().meta(), answer.raw()),
                SdkError::ConstructionFailure(_) => {
                    Error::Failed(format!("{action} cannot be sent: {}", root_cause(&error)))
                }
                _ => Error::Unreachable { action, cause: root_cause(&error) },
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
    let among = |codes: &[&str]| codes.contains(&code.as_str());
    if among(&EXPIRED) {
        Error::ExpiredCredentials
    } else if among(&UNKNOWN_KEY) {
        Error::BadCredentials { cause: message }
    } else if among(&DENIED) || status == 403 {
        Error::Denied { action, code, message }
    } else if among(&THROTTLED) || status == 429 || status >= 500 {
        Error::Overloaded { action, code, message }
    } else {
        Error::Refused { action, code, message }
    }
}

/// The last of an error's sources that is a sentence. The outer ones only name the SDK's layers, and the
/// innermost may be a dump of its metadata.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let sentences = chain.filter(|error| !error.is::<ErrorMetadata>()).map(ToString::to_string);
    sentences.last().unwrap_or_default().trim().to_owned()
}
