//! The draining function's package, and the bucket that holds it.

use serde_json::{Value, json};

use crate::cfn::{Kind, Revision, Stack, Template, output, properties};
use crate::facts::Package;
use crate::model::{Cluster, Drainer, Pairs};
use crate::parts::{Preparation, Request, Situation};
use crate::steps::Action;

/// The function's parameter that takes [`Input::PackageKey`].
pub const PACKAGE_KEY: &str = "PackageKey";

pub fn bucket(cluster: &Cluster, spec: &Value) -> Stack {
    let mut t = Template::new(cluster, spec, Kind::Packages);
    let encryption = json!([{"ServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}]);
    let properties = properties! {
        "PublicAccessBlockConfiguration" {
            "BlockPublicAcls": true => InPlace,
            "BlockPublicPolicy": true => InPlace,
            "IgnorePublicAcls": true => InPlace,
            "RestrictPublicBuckets": true => InPlace,
        },
        "BucketEncryption" { "ServerSideEncryptionConfiguration": encryption => InPlace },
    };
    let bucket = t.tagged("Packages", "S3::Bucket", properties);
    t.output(output::BUCKET, bucket);
    t.finish()
}

/// The package on this machine, if the spec has the function.
pub fn find<'a>(Situation { cluster, facts, .. }: Situation<'a>) -> Option<&'a Package> {
    let Drainer::Lambda { package } = &cluster.drainer else { return None };
    facts.survey.packages.need(package.clone())?.as_ref()
}

/// A package that the spec names is always the one to run. The one that came with eksmith is pinned.
pub fn key(situation: Situation, request: &Request) -> Option<String> {
    let is_named = matches!(situation.cluster.drainer, Drainer::Lambda { package: Some(_) });
    let kept = request.previous.filter(|_| !is_named && !request.refresh);
    kept.or_else(|| Some(&find(situation)?.key)).or(request.previous).map(String::from)
}

pub fn upload(situation: Situation, old: Option<&Revision>, new: &Revision) -> Option<Preparation> {
    if old.and_then(|old| old.text(PACKAGE_KEY)) == new.text(PACKAGE_KEY) {
        return None;
    }
    let (bucket, package) = (new.parameters.get(output::BUCKET)?.clone(), find(situation)?.clone());
    let action = Action::UploadPackage { bucket, package };
    Some(Preparation { title: "upload the drainer's package", action, after: Some(Kind::Packages.into()) })
}

/// CloudFormation deletes only a bucket that is empty. CloudFormation's reference for AWS::S3::Bucket.
pub fn empty_bucket(outputs: &Pairs) -> Option<Preparation> {
    let action = Action::EmptyBucket { bucket: outputs.get(output::BUCKET)?.clone() };
    Some(Preparation { title: "empty the bucket of packages", action, after: None })
}
