//! Add-ons against what EKS says of them.

use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use crate::cfn::{Kind, Part};
use crate::finding::KeyPath;
use crate::finding::account::{ADDON_CONFIG, ADDON_VERSION, CHECK_SKIPPED, NAME_TAKEN, UNMANAGED_ABSENT};
use crate::model::{Addon, AddonVersion};
use crate::parts::checking::account::{AccountChecks, list};
use crate::suggest::closest;

impl AccountChecks<'_> {
    pub fn addons(&mut self) {
        if self.creates(Kind::Cluster) {
            for name in &self.cluster.unmanaged_addons {
                let message = format!("`{name}` is unmanaged, so the new cluster starts without it");
                self.report(UNMANAGED_ABSENT, &KeyPath::of("addons").name(name), message);
            }
        }
        for (name, addon) in &self.cluster.addons {
            let (part, at) = (Part::named(Kind::Addon, name), KeyPath::of("addons").name(name));
            if !self.deployments.contains_key(&part) {
                continue;
            }
            let is_new = self.facts.live.stack(&part).is_none() && self.may_collide(&part);
            if is_new && self.ask(&self.facts.survey.addons, (), &at).is_some_and(|all| all.contains(name)) {
                let message = format!("the cluster has the add-on `{name}`, which this spec did not make");
                let help = "Leave it out of the spec. Or hand it over: `aws eks delete-addon --preserve` keeps its \
                            pods running, and `resolveConflicts: overwrite` adopts them.";
                self.advise(NAME_TAKEN, &at, message, help);
            }
            self.addon_release(name, addon, &part, &at);
        }
    }

    fn addon_release(&mut self, name: &str, addon: &Addon, part: &Part, at: &KeyPath) -> Option<()> {
        let version = self.cluster.version?;
        let offered = &self.facts.survey.addon_versions.need((name.to_owned(), version))?.compatible;
        if let AddonVersion::Exact(exact) = &addon.version
            && !offered.contains(exact)
            && (self.brings(part, exact) || self.upgrades().is_some())
        {
            let message = format!("EKS does not offer {exact} of `{name}` for Kubernetes {version}");
            let help = match &offered[..] {
                [] => "It offers no version of it. Check the add-on's name.".into(),
                _ => format!("It offers {}.", list(offered)),
            };
            self.advise(ADDON_VERSION, &at.keys("version"), message, help);
            return None;
        }
        let release = self.parameters(part).find(|value| offered.iter().any(|known| known == value))?;
        // Some add-ons have settings that must be given.
        if !addon.implied {
            self.addon_config(name, release, addon, &at.keys("config"));
        }
        None
    }

    fn addon_config(&mut self, name: &str, release: &str, addon: &Addon, at: &KeyPath) -> Option<()> {
        let key = (name.to_owned(), release.to_owned());
        let text = &self.ask(&self.facts.survey.addon_configurations, key, at)?.as_ref()?.schema;
        let document: Option<Value> = serde_json::from_str(text).ok();
        let schema = document.as_ref().and_then(|document| jsonschema::validator_for(document).ok());
        let Some((document, schema)) = document.zip(schema) else {
            if addon.config.is_empty() {
                return None;
            }
            let message =
                format!("not checked: the configuration of `{name}`, as EKS gives no usable schema");
            self.advise(CHECK_SKIPPED, at, message, "EKS checks it when the add-on is deployed.");
            return None;
        };
        let help = format!(
            "`aws eks describe-addon-configuration --addon-name {name} --addon-version {release}` prints the schema."
        );
        for error in schema.iter_errors(&Value::Object(addon.config.clone())) {
            let at = error.instance_path().iter().fold(at.clone(), |at, step| at.name(step));
            match error.kind() {
                ValidationErrorKind::AdditionalProperties { unexpected } => {
                    // The fault is at `additionalProperties`, beside the properties that there are.
                    let place = error.schema_path().as_str().strip_suffix("/additionalProperties");
                    let known = place.and_then(|place| document.pointer(place)?["properties"].as_object());
                    for key in unexpected {
                        let known = known.into_iter().flat_map(|known| known.keys().map(String::as_str));
                        let meant = closest(key, known).map(|meant| format!("Did you mean `{meant}`?"));
                        let message = format!("`{name}` {release} has no setting `{key}` here");
                        self.advise(ADDON_CONFIG, &at.name(key), message, meant.as_ref().unwrap_or(&help));
                    }
                }
                _ => self.advise(ADDON_CONFIG, &at, format!("for `{name}` {release}, {error}"), &help),
            }
        }
        None
    }
}
