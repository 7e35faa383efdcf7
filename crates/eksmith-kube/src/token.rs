//! The bearer token that EKS accepts: a presigned STS `GetCallerIdentity` URL.
//!
//! Its prefix, encoding and signed header are those of aws-iam-authenticator, pkg/token/token.go.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::resource::escape;

/// EKS honours a token for 15 minutes, whatever the URL says. One is left for the clocks to differ.
/// aws-iam-authenticator, pkg/token/token.go.
const LIFETIME: Duration = Duration::from_secs(14 * 60);

/// The partitions outside `amazonaws.com`, by how their regions' names begin. From botocore's partitions.json.
const DNS_SUFFIXES: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("eu-isoe-", "cloud.adc-e.uk"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
];

/// A token for one cluster. It is a secret, and so has no `Debug`.
#[derive(Clone)]
pub struct Token {
    /// What follows `Bearer` in the `Authorization` header.
    pub value: String,
    /// When to mint another: shortly before EKS stops accepting it, or when its credentials end.
    pub expires: SystemTime,
}

/// Signs a token without any network call.
///
/// Endpoint overrides play no part: the cluster calls the URL, and accepts only STS's own hosts.
pub fn mint(credentials: &Credentials, region: &str, cluster: &str, now: SystemTime) -> Token {
    // Neither changes a real name. Any other gives a token that no cluster accepts, and cannot move the host.
    let region = region.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let cluster = escape(cluster);

    let suffix = DNS_SUFFIXES.iter().find(|(prefix, _)| region.starts_with(prefix));
    let suffix = suffix.map_or("amazonaws.com", |(_, suffix)| suffix);
    let mut url = format!("https://sts.{region}.{suffix}/?Action=GetCallerIdentity&Version=2011-06-15");

    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(Duration::from_secs(60));
    let identity = credentials.clone().into();
    let params = SigningParams::builder().identity(&identity).region(&region).name("sts").time(now);
    let params = params.settings(settings).build().expect("every signing parameter is set");
    let headers = [("x-k8s-aws-id", cluster.as_str())];
    let (instructions, _) = SignableRequest::new("GET", &url, headers.into_iter(), SignableBody::Bytes(&[]))
        .and_then(|request| sign(request, &params.into()))
        .expect("the URL and the header hold only plain characters")
        .into_parts();
    for (name, value) in instructions.params() {
        url += &format!("&{name}={}", escape(value));
    }

    Token {
        value: format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url)),
        expires: credentials.expiry().map_or(now + LIFETIME, |end| end.min(now + LIFETIME)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: SystemTime = SystemTime::UNIX_EPOCH;

    fn credentials(minutes: Option<u64>) -> Credentials {
        Credentials::new("key", "secret", None, minutes.map(|m| NOW + Duration::from_mins(m)), "test")
    }

    #[test]
    fn a_token_ends_after_fourteen_minutes_or_with_its_credentials() {
        for (credentials_last, token_lasts) in [(None, 14), (Some(60), 14), (Some(3), 3)] {
            let token = mint(&credentials(credentials_last), "eu-west-1", "shop", NOW);
            assert_eq!(token.expires, NOW + Duration::from_mins(token_lasts));
        }
    }

    #[test]
    fn odd_names_cannot_move_the_host() {
        let token = mint(&credentials(None), "example.com/é", "a\nb", NOW);
        let url = BASE64_URL_SAFE_NO_PAD.decode(token.value.strip_prefix("k8s-aws-v1.").unwrap()).unwrap();
        assert!(url.starts_with(b"https://sts.example-com--.amazonaws.com/?"));
    }
}
