//! KMS keys, which both the control plane and volumes may name.

use super::account::AccountChecks;
use crate::facts::Key;
use crate::finding::KeyPath;
use crate::finding::account::KEY_UNFIT;

impl<'a> AccountChecks<'a> {
    /// The key, if it can encrypt. EBS takes only a symmetric one: Auto Scaling User Guide, "Required AWS KMS
    /// key policy for use with encrypted volumes". It is assumed that a key which is `Updating` still works.
    pub fn usable_key(&mut self, id: &str, noun: &str, at: &KeyPath) -> Option<&'a Key> {
        let key = self.find(&self.facts.survey.keys, noun, id, at)?;
        let fault = match key.state.as_str() {
            _ if !key.symmetric => "is not a symmetric encryption key".into(),
            "Enabled" | "Updating" => return Some(key),
            state => format!("is in the state {state}"),
        };
        self.report(KEY_UNFIT, at, format!("{noun} `{id}` {fault}"));
        None
    }
}
