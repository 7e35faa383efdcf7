//! Each proof that pods cannot all fit, beside the nearest case in which they can.

use super::*;

fn in_zones(zones: &str) -> Vec<NewNode> {
    zones.split(' ').map(|zone| new_node(zone, &[])).collect()
}

fn spread(rest: &str) -> String {
    let selector = "labelSelector: {matchLabels: {app: web}}";
    format!("topologySpreadConstraints: [{{topologyKey: {ZONE}, {selector}, {rest}}}]")
}

#[test]
fn replicas_need_whole_slots() {
    let with = |nodes| {
        let world = World::new(&[], &["a1", "a2", "a3"]).run("web", &["a1", "a2", "a3"], &cpu("1.1"));
        world.arriving(nodes, in_zones("a b"))
    };
    with(2).is_refused("3 pods each need 1.1 CPU, and at most 2 will fit");
    with(3).passes();
}

#[test]
fn workloads_share_slots_and_sums() {
    let with = |requests: &[&str]| {
        let world = World::new(&[], &["a1"]).arriving(2, in_zones("a"));
        requests
            .iter()
            .zip('a'..)
            .fold(world, |world, (it, app)| world.run(&app.to_string(), &["a1"], &cpu(it)))
    };
    with(&["1.1", "1.2", "1.3"]).is_refused("3 pods each need 1.1 CPU");
    with(&["1.9", "1.8", "0.4"]).is_refused("the pods need 4.1 CPU, and at most 4 CPU will be free");
    // Taking the largest first, and each to the first node with room, would fail here.
    with(&["0.8", "0.8", "0.6", "0.6", "0.6", "0.6"]).passes();
}

#[test]
fn only_the_pods_that_are_confined_are_named() {
    let confined = format!("{}, nodeSelector: {{tier: web}}", cpu("1.5"));
    let world =
        World::new(&["b1", "b2"], &["a1"]).run("web", &["a1"], &confined).run("api", &["a1"], &confined);
    let world = world.run("free", &["a1"], &cpu("1.5")).arriving(1, [new_node("a", &[("tier", "web")])]);
    let outcome = check(&world.workloads, &world.room);
    let named = outcome.stranded.iter().flat_map(|each| &each.pods).map(|pod| &pod.workload.name);
    assert_eq!(Vec::from_iter(named), ["api", "web"]);
}

#[test]
fn the_limit_on_pods_counts() {
    let with = |pods| World::new(&[], &["a1"]).run("web", &vec!["a1"; pods], "").arriving(1, in_zones("a"));
    with(11).is_refused("limit on pods, and at most 10 will fit");
    with(10).passes();
    with(11).edit("web", |pod| pod.workload.kind = "Job".into()).passes();
}

#[test]
fn a_shrink_must_leave_room_for_the_whole_group() {
    let nodes = ["a1", "a2", "a3"];
    let with = |spec: &str, keep| World::new(&nodes, &[]).run("web", &nodes, spec).shrunk_to(keep);
    with(&cpu("1"), 2).passes();
    with(&cpu("1"), 1).is_refused("at most 2 will fit");
    with("containers: [{ports: [{hostPort: 80}]}]", 2).is_refused("host port 80/TCP");
    with(&beside("podAntiAffinity", "web", HOSTNAME), 2).is_refused("keeps 3 pods apart");
    // They were scheduled when their nodes had the label, and may stay.
    with("nodeSelector: {gone: 'yes'}", 3).passes();
}

#[test]
fn replicas_that_shun_each_other_need_a_domain_each() {
    let nodes = ["a1", "b1", "c1"];
    let with = |key, most, zones| {
        let world = World::new(&[], &nodes).run("web", &nodes, &beside("podAntiAffinity", "web", key));
        world.arriving(most, in_zones(zones))
    };
    with(ZONE, 3, "a b c").passes();
    with(ZONE, 9, "a b").is_refused("keeps 3 pods apart by `topology.kubernetes.io/zone`, and at most 2");
    with(ZONE, 2, "a b c").is_refused("at most 2");
    with(HOSTNAME, 3, "a").passes();
    with(HOSTNAME, 2, "a b c").is_refused("at most 2");
}

#[test]
fn volumes_in_different_zones_need_a_node_each() {
    let databases =
        |world: World| world.run_with_volume("one", "b1", ZONE, "b").run_with_volume("two", "c1", ZONE, "c");
    let nodes = ["a1", "b1", "c1"];
    databases(World::new(&nodes, &[])).shrunk_to(2).passes();
    databases(World::new(&nodes, &[]))
        .shrunk_to(1)
        .is_refused("2 different nodes, and the group will have 1");
    databases(World::new(&[], &nodes)).arriving(2, in_zones("a b c")).passes();
    databases(World::new(&[], &nodes)).arriving(1, in_zones("a b c")).is_refused("2 different nodes");
}

#[test]
fn a_zone_that_stays_closed_caps_a_spread() {
    let with = |rest: &str| {
        let mut world =
            World::new(&["c9"], &["a1", "b1", "c1"]).run("web", &["a1", "b1", "c1"], &spread(rest));
        world.workloads.nodes[0].cordoned = true;
        world.arriving(4, in_zones("a"))
    };
    with("maxSkew: 1, whenUnsatisfiable: DoNotSchedule")
        .is_refused("with maxSkew 1, has room for at most 1 of 3");
    with("maxSkew: 3, whenUnsatisfiable: DoNotSchedule").passes();
    with("maxSkew: 1, whenUnsatisfiable: ScheduleAnyway").passes();
    with("maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor").passes();
}

#[test]
fn a_spread_needs_its_least_number_of_domains() {
    let nodes = ["a1", "b1", "c1"];
    let with = |rest: &str, zones| {
        World::new(&[], &nodes).run("web", &nodes, &spread(rest)).arriving(3, in_zones(zones))
    };
    with("maxSkew: 1, minDomains: 3", "a").is_refused("topology spread");
    with("maxSkew: 1, minDomains: 3", "a b c").passes();
    with("maxSkew: 1", "a").passes();
}
