//! Each rule that can leave a single pod without a node, beside the nearest case in which it does not.

use serde_json::from_value;

use super::*;
use crate::facts::workloads::PodState;
use crate::model::{FargateSelector, Taint, TaintEffect};

fn replaced(spec: &str, new: NewNode) -> World {
    World::new(&[], &["a1"]).run("web", &["a1"], spec).arriving(1, [new])
}

fn taint(key: &str, effect: TaintEffect) -> Taint {
    Taint { key: key.into(), value: "yes".into(), effect }
}

#[test]
fn a_node_selector_needs_its_label_unless_that_is_unknown() {
    let selects = "nodeSelector: {tier: web}";
    replaced(selects, new_node("a", &[("tier", "web")])).passes();
    replaced(selects, new_node("a", &[("tier", "wbe")])).is_refused("nodeSelector `tier=web`");
    replaced(selects, new_node("a", &[])).is_refused("nodeSelector `tier=web`");
    replaced(selects, NewNode { may_have_any_label: true, ..new_node("a", &[]) }).passes();
    let mut added_later = new_node("a", &[]);
    added_later.labels.insert("tier".into(), Label::Unknown);
    replaced(selects, added_later).passes();
}

#[test]
fn node_affinity_needs_all_of_one_term() {
    let fits = |terms: &str| {
        let required =
            format!("requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{terms}]}}");
        replaced(&format!("affinity: {{nodeAffinity: {{{required}}}}}"), new_node("a", &[("size", "5")]))
    };
    let term = |conditions: &str| format!("{{matchExpressions: [{conditions}]}}");
    for (condition, holds) in [
        ("key: size, operator: In, values: ['4', '5']", true),
        ("key: size, operator: NotIn, values: ['5']", false),
        ("key: other, operator: NotIn, values: ['5']", true),
        ("key: other, operator: Exists", false),
        ("key: size, operator: DoesNotExist", false),
        ("key: size, operator: Gt, values: ['4']", true),
        ("key: size, operator: Lt, values: ['5']", false),
        ("key: size, operator: Resembles", true),
        ("key: kubernetes.io/hostname, operator: In, values: [a1]", false),
        ("key: kubernetes.io/hostname, operator: NotIn, values: [a1]", true),
    ] {
        assert_eq!(fits(&term(&format!("{{{condition}}}"))).reasons().is_empty(), holds, "{condition}");
    }
    let (yes, no) = ("{key: size, operator: Exists}", "{key: gpu, operator: Exists}");
    fits(&format!("{}, {}", term(no), term(yes))).passes();
    fits(&term(&format!("{yes}, {no}"))).is_refused("node affinity `size,gpu`");
    fits("{matchFields: [{key: metadata.name, operator: In, values: [a1]}]}").is_refused("metadata.name=a1");
}

#[test]
fn a_taint_needs_a_toleration_unless_it_is_soft_or_passes() {
    let with = |spec: &str, taint| replaced(spec, NewNode { taints: vec![taint], ..new_node("a", &[]) });
    let gpu = || taint("gpu", TaintEffect::NoSchedule);
    with("", gpu()).is_refused("`gpu=yes:NoSchedule`");
    with("tolerations: [{key: gpu, value: 'no'}]", gpu()).is_refused("taint");
    with("tolerations: [{key: gpu, operator: Exists, effect: NoExecute}]", gpu()).is_refused("taint");
    with("tolerations: [{key: gpu, value: 'yes'}]", gpu()).passes();
    with("tolerations: [{operator: Exists}]", gpu()).passes();
    with("", taint("gpu", TaintEffect::PreferNoSchedule)).passes();
    with("", taint("node.cilium.io/agent-not-ready", TaintEffect::NoExecute)).passes();
}

#[test]
fn a_cordoned_node_is_no_room_unless_it_is_reopened() {
    let mut world = World::new(&["b1"], &["a1"]).run("web", &["a1"], "");
    world.passes();
    world.workloads.nodes[0].cordoned = true;
    world.is_refused("node.kubernetes.io/unschedulable");
    world.room.reopened.insert("b1".into());
    world.passes();
}

#[test]
fn a_label_that_a_drain_has_hidden_still_counts() {
    let mut world = World::new(&[], &["a1"]).run_with_volume("db", "a1", ZONE, "a");
    let annotations = json!({"eksmith.io/hidden-labels": json!({ZONE: "a"}).to_string()});
    let node = json!({"metadata": {"name": "a2", "annotations": annotations}});
    world.workloads.nodes.push(from_value(node).unwrap());
    world.passes();
}

#[test]
fn only_a_no_execute_taint_moves_the_pods_of_a_node_that_stays() {
    let tainted = |effect| {
        let mut world = World::new(&["a1"], &[]).run("web", &["a1"], "");
        world.room.changed.insert("a1".into(), (Default::default(), vec![taint("db", effect)]));
        world
    };
    tainted(TaintEffect::NoSchedule).passes();
    tainted(TaintEffect::NoExecute).is_refused("db=yes:NoExecute");
}

#[test]
fn a_bound_volume_ties_its_pod_to_a_zone_or_a_node() {
    let world = |key, value| World::new(&[], &["c1"]).run_with_volume("db", "c1", key, value);
    world(ZONE, "c").arriving(1, [new_node("a", &[]), new_node("c", &[])]).passes();
    world(ZONE, "c")
        .arriving(3, [new_node("a", &[])])
        .is_refused("volume needs `topology.kubernetes.io/zone=c`");
    world(HOSTNAME, "c1").arriving(3, [new_node("c", &[])]).is_refused("hostname=c1");
}

#[test]
fn requests_take_in_init_containers_sidecars_and_overhead() {
    let each = |amount: &str| format!("resources: {{requests: {{cpu: '{amount}'}}}}");
    let (one, half, big) = (each("1"), each("500m"), each("1600m"));
    for (spec, thousandths) in [
        (format!("containers: [{{{one}}}, {{{half}}}]"), 1500),
        (format!("containers: [{{{one}}}], initContainers: [{{{big}}}, {{{half}}}]"), 1600),
        (format!("containers: [{{{one}}}], initContainers: [{{{half}, restartPolicy: Always}}]"), 1500),
        (format!("initContainers: [{{{half}, restartPolicy: Always}}, {{{big}}}]"), 2100),
        (format!("initContainers: [{{{big}}}, {{{half}, restartPolicy: Always}}]"), 1600),
        (format!("containers: [{{{half}}}], {one}, overhead: {{cpu: 250m}}"), 1250),
    ] {
        let with_cpu = |amount| {
            let mut new = new_node("a", &[]);
            new.allocatable.insert("cpu".into(), amount);
            replaced(&spec, new)
        };
        with_cpu(thousandths).passes();
        with_cpu(thousandths - 1).is_refused(" CPU free");
    }
}

#[test]
fn a_device_needs_a_node_that_may_have_it() {
    let with = |listed: bool, gpus: Option<u64>| {
        let mut new = new_node("a", &[]);
        new.allocatable.extend(gpus.map(|gpus| ("nvidia.com/gpu".into(), gpus)));
        let mut world = replaced("containers: [{resources: {requests: {nvidia.com/gpu: '1'}}}]", new);
        world.workloads.nodes[0].allocatable.extend(listed.then(|| ("nvidia.com/gpu".into(), 1)));
        world
    };
    with(true, Some(0)).is_refused("1 nvidia.com/gpu free");
    with(true, None).passes();
    with(false, Some(0)).passes();
}

#[test]
fn pods_that_stay_keep_their_room_unless_they_give_way() {
    let world =
        || World::new(&["b1"], &["a1"]).run("web", &["a1"], &cpu("1")).run("db", &["b1"], &cpu("1.5"));
    world().is_refused("1 CPU free");
    world().edit("web", |pod| pod.needs.priority = 10).passes();
    world().edit("db", |pod| pod.state = PodState::Ending).passes();
    world().edit("db", |pod| pod.workload.kind = "Job".into()).passes();
}

#[test]
fn daemon_sets_take_their_share_of_the_new_nodes_that_they_select() {
    let with = |selector: &str| {
        let mut world = replaced(&cpu("1.8"), new_node("a", &[]))
            .run("logs", &["a1"], &cpu("300m"))
            .edit("logs", |pod| pod.workload.kind = "DaemonSet".into());
        let set = format!(
            "metadata: {{namespace: shop, name: logs}}, spec: {{template: {{spec: {{{selector}}}}}}}"
        );
        world.workloads.daemon_sets.push(from_value(yaml(&set)).unwrap());
        world
    };
    with("").is_refused("1.8 CPU free");
    with("nodeSelector: {logs: wanted}").passes();
}

#[test]
fn a_host_port_is_taken_once_on_a_node() {
    let port = |rest: &str| format!("containers: [{{ports: [{{hostPort: 80, {rest}}}]}}]");
    let with =
        |rest| World::new(&["b1"], &["a1"]).run("web", &["a1"], &port("")).run("db", &["b1"], &port(rest));
    with("protocol: TCP").is_refused("host port 80/TCP");
    with("protocol: UDP").passes();
}

#[test]
fn anti_affinity_holds_in_both_directions() {
    let with = |web: &str, db: &str, zone| {
        let world = World::new(&["b1"], &["a1"]).run("web", &["a1"], web).run("db", &["b1"], db);
        world.arriving(1, [new_node(zone, &[])])
    };
    let apart_from = |app, key| beside("podAntiAffinity", app, key);
    with(&apart_from("db", ZONE), "", "b").is_refused("apart from pods with `app=db`");
    with("", &apart_from("web", ZONE), "b").is_refused("anti-affinity of deployment shop/db");
    with(&apart_from("db", ZONE), &apart_from("web", ZONE), "a").passes();
    with(&apart_from("db", HOSTNAME), "", "b").passes();
    with(&apart_from("db", "rack"), "", "b").passes();
}

#[test]
fn a_term_reaches_other_namespaces_only_if_it_selects_them() {
    let with = |scope: &str| {
        let spec = beside("podAntiAffinity", "db", &format!("{ZONE}, {scope}"));
        let mut world = World::new(&["b1"], &["a1"]).run("web", &["a1"], &spec).run("db", &["b1"], "");
        world
            .workloads
            .namespaces
            .push(from_value(yaml("metadata: {name: data, labels: {team: x}}")).unwrap());
        world.edit("db", |pod| pod.workload.namespace = "data".into())
    };
    with("").passes();
    with("namespaceSelector: {matchLabels: {team: z}}").passes();
    for scope in
        ["namespaces: [data]", "namespaceSelector: {}", "namespaceSelector: {matchLabels: {team: x}}"]
    {
        with(scope).is_refused("anti-affinity");
    }
}

#[test]
fn affinity_needs_a_node_beside_the_other_pod_unless_that_moves_too() {
    let with = |db_on, key| {
        let world = World::new(&["b1"], &["a1"]).run("db", &[db_on], "").run("fill", &["b1"], &cpu("2"));
        let spec = format!("{}, {}", cpu("1"), beside("podAffinity", "db", key));
        world.run("web", &["a1"], &spec).arriving(1, [new_node("c", &[])])
    };
    with("b1", ZONE).is_refused("beside pods with `app=db`");
    with("a1", ZONE).passes();
    with("a1", "rack").is_refused("topology key `rack`");
}

#[test]
fn pods_that_do_not_run_or_need_no_node_block_nothing() {
    let world = || World::new(&[], &["a1"]).run("web", &["a1"], "");
    world().is_refused("no nodes");
    for state in [PodState::Pending, PodState::Unready, PodState::Ending] {
        world().edit("web", |pod| pod.state = state).passes();
    }
    for kind in ["DaemonSet", "Node"] {
        world().edit("web", |pod| pod.workload.kind = kind.into()).passes();
    }
    for spec in ["schedulerName: volcano", "priority: -1"] {
        World::new(&[], &["a1"]).run("web", &["a1"], spec).passes();
    }
}

#[test]
fn fargate_takes_the_pods_that_a_profile_selects() {
    for (namespace, app, selects) in [
        ("shop", "web", true),
        ("s*p", "w?b", true),
        ("*", "*", true),
        ("shop?", "web", false),
        ("sho", "web", false),
        ("shop", "db", false),
    ] {
        let mut world = World::new(&[], &["a1"]).run("web", &["a1"], "");
        let labels = [("app".into(), app.into())].into();
        world.room.fargate.push(FargateSelector { namespace: namespace.into(), labels });
        assert_eq!(world.reasons().is_empty(), selects, "{namespace} {app}");
    }
}
