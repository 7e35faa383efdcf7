//! A pretend AWS that carries out steps on facts, and fails the test at a step that would do harm.

mod actions;
mod stacks;

use std::collections::{BTreeMap, BTreeSet};

use eksmith_core::cfn::names::{self};
use eksmith_core::cfn::{Kind, Part};
use eksmith_core::facts::*;
use eksmith_core::finding::Finding;
use eksmith_core::model::*;
use eksmith_core::plan::{self, Action, Options, Plan};
use eksmith_core::spec;
use serde_json::Value;

pub const CALLER: &str = "arn:aws:iam::111122223333:role/team/deployer";

#[derive(Clone, Default)]
pub struct World {
    pub facts: Facts,
    /// Counts the images that AWS has published.
    pub release: u32,
    pub options: Options,
    pub zones: Vec<Zone>,
    pub api_is_closed: bool,
    /// Pod Identity associations, as `namespace/name`.
    pub associations: BTreeSet<String>,
    /// The self-managed groups whose hook has been deleted.
    pub unhooked: BTreeSet<String>,
    /// The stacks that have termination protection.
    pub protected: BTreeSet<String>,
    /// The logical ids of resources that outlived their stacks.
    pub retained: BTreeSet<String>,
    pub log_retention_days: Option<u32>,
    mapped_roles: BTreeSet<String>,
    /// The buckets that hold a package.
    filled_buckets: BTreeSet<String>,
    /// By stack id.
    templates: BTreeMap<String, Value>,
    pub objects: BTreeMap<ObjectId, String>,
    drained: BTreeSet<String>,
    clock: i64,
}

/// A spec with a name, a region and, unless it has one, a version.
pub fn cluster(body: &str) -> Cluster {
    let version = if body.lines().any(|line| line.starts_with("version:")) { "" } else { "version: 1.34\n" };
    spec::parse(&format!("name: shop\nregion: eu-west-1\n{version}{body}"))
        .unwrap_or_else(|faults| panic!("{faults:#?}"))
}

impl World {
    pub fn new() -> Self {
        let mut world = Self::default();
        world.facts.live.caller =
            Caller { account: "111122223333".into(), principal: CALLER.into(), path_is_guessed: false };
        let zone =
            |(number, letter)| Zone { id: format!("euw1-az{number}"), name: format!("eu-west-1{letter}") };
        world.zones = [(1, 'c'), (2, 'a'), (3, 'b')].map(zone).into();
        world
    }

    pub fn with(body: &str) -> Self {
        let mut world = Self::new();
        world.apply(body);
        world
    }

    /// Runs `ask` until the survey has no open question, as `eksmith-deploy` does.
    fn answering<T>(&self, ask: impl Fn(&Facts) -> T) -> T {
        fn answer<K: Ord, V>(table: &mut Table<K, V>, of: impl Fn(&K) -> V) -> bool {
            let open = table.take_open();
            let any = !open.is_empty();
            for key in open.into_keys() {
                let value = of(&key);
                table.set(key, value);
            }
            any
        }
        let addon = |(_, version): &(String, Version)| {
            AddonVersions::of(
                (0..3).map(|back| (format!("v1.{}.0-eksbuild.1", version.minor + 1 - back), back == 1)),
            )
        };
        let image = |name: &String| {
            let hash = names::digest(format!("{name}{}", self.release), 17);
            Some(if name.ends_with("image_id") { format!("ami-{hash}") } else { format!("release-{hash}") })
        };
        let mut facts = self.facts.clone();
        loop {
            let outcome = ask(&facts);
            let survey = &mut facts.survey;
            let asked = [
                answer(&mut survey.templates, |id| self.templates[id].clone()),
                answer(&mut survey.reach, |()| {
                    if self.api_is_closed { Reach::Unreachable(String::new()) } else { Reach::Open }
                }),
                answer(&mut survey.pod_identities, |()| self.associations.clone()),
                answer(&mut survey.stack_protection, |id| self.protected.contains(id)),
                answer(&mut survey.lifecycle_hooks, |group| {
                    BTreeSet::from_iter(
                        (!self.unhooked.contains(group)).then(|| names::lifecycle_hook(&cluster("").target)),
                    )
                }),
                answer(&mut survey.log_groups, |_| {
                    self.log_retention_days.map(|days| LogGroup { retention_days: Some(days) })
                }),
                answer(&mut survey.zones, |()| self.zones.clone()),
                answer(&mut survey.addon_versions, addon),
                answer(&mut survey.image_parameters, image),
                answer(&mut survey.packages, |_| {
                    Some(Package { path: "drainer.zip".into(), key: "1.zip".into() })
                }),
                answer(&mut survey.kubernetes, |()| {
                    Some(KubeFacts { objects: self.objects.clone(), mapped_roles: self.mapped_roles.clone() })
                }),
            ];
            if !asked.contains(&true) {
                return outcome;
            }
        }
    }

    pub fn try_plan(&self, body: &str) -> (Plan, Vec<Finding>) {
        let cluster = cluster(body);
        self.answering(|facts| plan::apply(&cluster, facts, &self.options))
    }

    pub fn plan(&self, body: &str) -> Plan {
        let (plan, findings) = self.try_plan(body);
        assert!(!findings.iter().any(Finding::is_error), "{findings:#?}");
        assert_eq!(crate::arrivals::faults(&plan, &self.facts.live), [""; 0], "{:#?}", crate::titles(&plan));
        plan
    }

    pub fn plan_destroy(&self, body: &str) -> (Plan, Vec<Finding>) {
        self.answering(|facts| plan::destroy(&cluster(body), facts))
    }

    pub fn apply(&mut self, body: &str) -> Plan {
        let plan = self.plan(body);
        self.run(&plan, 0..plan.steps.len());
        plan
    }

    pub fn group(&mut self, key: &str) -> &mut LiveGroup {
        let part = Part::new(Kind::Group, key);
        let (stack, _) = self.facts.live.stacks.iter().find(|(_, stack)| stack.part == part).unwrap();
        self.facts.live.groups.get_mut(stack).unwrap()
    }

    pub fn run(&mut self, plan: &Plan, order: impl IntoIterator<Item = usize>) {
        let tearing_down = plan.steps.iter().any(|step| step.action == Action::SweepLoadBalancers);
        for index in order {
            let step = &plan.steps[index];
            self.act(&step.part, &step.action, tearing_down);
        }
    }
}
