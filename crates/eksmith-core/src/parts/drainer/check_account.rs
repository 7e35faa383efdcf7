//! Whether the draining function can be made.

use super::{lambda, package};
use crate::cfn::Part;
use crate::finding::KeyPath;
use crate::finding::account::PACKAGE_MISSING;
use crate::model::{Drainer, Subnets};
use crate::parts::checking::account::AccountChecks;
use crate::parts::checking::setting::Setting;

impl AccountChecks<'_> {
    pub fn function(&mut self) {
        let (Drainer::Lambda { package }, part) = (&self.cluster.drainer, Part::lambda()) else { return };
        // A function that exists keeps the package that it has.
        if self.renews(&part) && package::find(self.situation()).is_none() {
            let message = match package {
                Some(path) => format!("the Lambda package {} does not exist", path.display()),
                None => "the Lambda package eksmith-drainer.zip is not beside the eksmith executable".into(),
            };
            self.report(PACKAGE_MISSING, &KeyPath::of("drainer.package"), message);
        }
        if lambda::runs_in_vpc(self.cluster)
            && self.sets(&part, &[Setting::Endpoint, Setting::PrivateSubnets])
        {
            let (ids, at) = self.chosen(&Subnets::Private, KeyPath::of("drainer"));
            self.subnets(ids, &at);
        }
    }
}
