//! Service accounts, as far as the spec alone tells.

use crate::finding::KeyPath;
use crate::finding::offline::INCOMPATIBLE;
use crate::model::{FargateSelector, ServiceAccount, Via};
use crate::parts::checking::spec::SpecChecks;
use crate::parts::checking::text;

impl SpecChecks<'_> {
    pub fn service_accounts(&mut self) {
        let cluster = self.cluster;
        for (key, account) in &cluster.service_accounts {
            let path = KeyPath::of("serviceAccounts").name(key);
            for (key, value) in &account.labels {
                self.key_and_value(key, value, path.keys("labels").name(key), "label");
            }
            // An annotation's key has a label's form, and its value is free.
            for key in account.annotations.keys() {
                self.key_and_value(key, "", path.keys("annotations").name(key), "Kubernetes annotation");
            }
            self.service_account(account, path);
        }
        // The limit on Pod Identity associations, which is applied to IRSA's roles too. AWS General
        // Reference, the EKS quotas.
        self.at_most(
            cluster.service_accounts.len(),
            5000,
            KeyPath::of("serviceAccounts"),
            "service accounts with a role",
        );
    }

    fn service_account(&mut self, account: &ServiceAccount, path: KeyPath) {
        self.name(&account.namespace, &text::NAMESPACE, path.clone(), "a namespace");
        self.name(&account.name, &text::DOMAIN, path.clone(), "a service account");
        let takes_all = |selector: &FargateSelector| {
            selector.labels.is_empty() && selector.namespace == account.namespace
        };
        // EKS User Guide, "EKS Pod Identity restrictions".
        if account.via == Via::PodIdentity
            && (self.cluster.has_only_fargate() || self.cluster.fargate_selectors().any(takes_all))
        {
            self.advise(
                INCOMPATIBLE,
                path.keys("via"),
                "these pods run on Fargate, which lacks Pod Identity",
                "Set `via: irsa`.",
            );
        }
    }
}
