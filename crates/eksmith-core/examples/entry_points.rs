//! Times the library's entry points, and prints the median seconds of each as a JSON map.
//!
//! `cargo run --release -p eksmith-core --example entry_points -- SPEC FILE_TO_IMPORT`

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use eksmith_core::facts::{AddonVersions, Caller, Facts, Zone};
use eksmith_core::model::{Cluster, Creator, NodeGroup};
use eksmith_core::{bootstrap, check, import, plan, spec, synth};

const RUNS: usize = 15;
const CALLER: &str = "arn:aws:iam::111122223333:role/deployer";

fn main() -> Result<(), Box<dyn Error>> {
    let [_, spec_path, import_path] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: entry_points SPEC FILE_TO_IMPORT".into());
    };
    let (text, foreign) = (std::fs::read_to_string(spec_path)?, std::fs::read_to_string(import_path)?);
    let mut cluster = spec::parse(&text).map_err(|findings| format!("{findings:#?}"))?;
    cluster.access.creator = Creator::Known(CALLER.into());
    let facts = empty_account(&cluster);
    let new_cluster = || plan::apply(&cluster, &facts, &plan::Options::default());
    let read_file = |path: &std::path::Path| std::fs::read_to_string(path);
    let imported = || import::import(import_path, &foreign, &import::Options::default(), &read_file);
    if new_cluster().0.steps.len() < cluster.node_groups.len() || imported().is_err() {
        return Err("the spec must plan, and the other file must import".into());
    }

    let all_user_data = || {
        let groups = cluster.node_groups.iter();
        groups.map(|(key, group)| bootstrap::user_data(&cluster, key, group)).collect::<Vec<_>>()
    };
    let seconds = serde_json::json!({
        "spec::parse": median(|| spec::parse(&text)),
        "check::offline": median(|| check::offline(&cluster)),
        "Cluster::to_spec": median(|| cluster.to_spec()),
        "bootstrap::user_data": median(all_user_data),
        "synth::stacks": median(|| synth::stacks(&cluster)),
        "plan::apply": median(new_cluster),
        "import::import": median(imported),
    });
    println!("{seconds}");
    Ok(())
}

fn median<T>(work: impl Fn() -> T) -> f64 {
    let mut times = [(); RUNS].map(|()| {
        let began = Instant::now();
        black_box(work());
        began.elapsed()
    });
    times.sort();
    times[RUNS / 2].as_secs_f64()
}

/// What `observe` would find where nothing has been made yet.
fn empty_account(cluster: &Cluster) -> Facts {
    let mut facts = Facts::default();
    facts.live.caller =
        Caller { account: "111122223333".into(), principal: CALLER.into(), path_is_guessed: false };
    let survey = &mut facts.survey;
    let name = |letter| format!("{}{letter}", cluster.target.region);
    let zone = |(id, letter)| Zone { id: format!("az{id}"), name: name(letter) };
    survey.zones.set((), [(1, 'a'), (2, 'b'), (3, 'c')].map(zone).into());
    let Some(version) = cluster.version else { return facts };
    for flavour in cluster.node_groups.values().filter_map(NodeGroup::image_flavour) {
        survey.image_parameters.set(flavour.image_parameter(version), Some("ami-0123456789abcdef0".into()));
        if let Some(name) = flavour.release_parameter(version) {
            survey.image_parameters.set(name, Some(format!("{version}.0-1")));
        }
    }
    for addon in cluster.addons.keys() {
        let release = "v1.0.0-eksbuild.1".to_owned();
        let versions = AddonVersions { default: Some(release.clone()), compatible: vec![release] };
        survey.addon_versions.set((addon.clone(), version), versions);
    }
    facts
}
