//! What is said of the pods that move.

use serde_json::from_value;

use super::*;
use crate::placement::Move;

fn named(world: &World, chosen: impl Fn(&Move) -> bool) -> Vec<String> {
    let moves = check(&world.workloads, &world.room).moves;
    moves.iter().filter(|each| chosen(each)).map(|each| each.pod.workload.name.clone()).collect()
}

#[test]
fn only_a_single_replica_pauses() {
    let world = World::new(&["b1"], &["a1"]).run("one", &["a1"], "").run("two", &["a1", "b1"], "");
    let world = world.run("stays", &["b1"], "");
    assert_eq!(named(&world, |each| each.is_certain), ["one", "two"]);
    assert_eq!(named(&world, |each| each.pauses), ["one"]);
}

#[test]
fn a_shrink_may_move_any_pod_of_the_group() {
    let world = World::new(&["a1", "b1"], &[]).run("web", &["a1"], "").shrunk_to(1);
    assert_eq!(named(&world, |each| !each.is_certain), ["web"]);
}

#[test]
fn data_is_lost_where_a_pod_writes_to_its_node() {
    let host_path = |read_only| {
        format!(
            "volumes: [{{name: v, hostPath: {{}}}}], containers: [{{volumeMounts: [{{name: v, readOnly: {read_only}}}]}}]"
        )
    };
    let mut world = World::new(&[], &["a1"])
        .run("cache", &["a1"], "volumes: [{emptyDir: {}}]")
        .run("memory", &["a1"], "volumes: [{emptyDir: {medium: Memory}}]")
        .run("writes", &["a1"], &host_path(false))
        .run("reads", &["a1"], &host_path(true))
        .run_with_volume("local", "a1", HOSTNAME, "a1")
        .run_with_volume("ebs", "a1", ZONE, "a");
    world.workloads.volumes[0].is_local = true;
    assert_eq!(named(&world, |each| each.loses_data), ["cache", "writes", "local"]);
}

#[test]
fn budgets_overlap_within_a_namespace() {
    let mut world = World::new(&[], &["a1"]).run("web", &["a1"], "").run("db", &["a1"], "");
    for (namespace, name, spec) in [
        ("shop", "all", "selector: {}"),
        ("shop", "web", "selector: {matchLabels: {app: web}}"),
        ("shop", "none", ""),
        ("other", "db", "selector: {matchLabels: {app: db}}"),
    ] {
        let budget = format!("metadata: {{namespace: {namespace}, name: {name}}}, spec: {{{spec}}}");
        world.workloads.budgets.push(from_value(yaml(&budget)).unwrap());
    }
    let moves = check(&world.workloads, &world.room).moves;
    assert_eq!(Vec::from_iter(moves.iter().map(|each| each.overlapping_budgets.join(" "))), ["all web", ""]);
}

#[test]
fn tolerating_every_taint_means_ignoring_cordons() {
    let world = World::new(&[], &["a1"]).run("all", &["a1"], "tolerations: [{operator: Exists}]").run(
        "some",
        &["a1"],
        "tolerations: [{operator: Exists, effect: NoExecute}]",
    );
    assert_eq!(named(&world, |each| each.ignores_cordons), ["all"]);
}

#[test]
fn a_pod_is_known_by_its_controller() {
    for (metadata, workload) in [
        ("ownerReferences: [{kind: StatefulSet, name: db, controller: true}]", "statefulset shop/db"),
        ("ownerReferences: [{kind: ReplicaSet, name: own-1, controller: true}]", "replicaset shop/own-1"),
        ("ownerReferences: [{kind: ConfigMap, name: keeps}]", "pod shop/it"),
        ("annotations: {kubernetes.io/config.mirror: x}", "node shop/it"),
    ] {
        let pod: Pod =
            from_value(yaml(&format!("metadata: {{namespace: shop, name: it, {metadata}}}"))).unwrap();
        assert_eq!(pod.workload.to_string(), workload);
    }
}
