use eksmith_core::plan::{Action, Effect, SettingChange};

use crate::world::World;
use crate::{assert_in_order, change, titles, waits_for};

#[test]
fn a_create_waits_only_for_what_aws_needs() {
    let plan = World::new().plan("nodeGroups: {a: {}, b: {type: selfManaged}}");
    let path = [
        "create network",
        "create cluster",
        "create addon/vpc-cni",
        "create group/a",
        "create addon/coredns",
    ];
    assert_in_order(&plan, &path);
    assert!(waits_for(&plan, "create group/a", "create egress"));
    for (later, earlier) in [
        ("create cluster", "create egress"),
        ("create role/", "create network"),
        ("create addon/coredns", "create group/b"),
        ("create addon/coredns", "tag the Auto Scaling group"),
        ("create group/b", "create group/a"),
    ] {
        assert!(
            !titles(&plan).iter().any(|title| title.starts_with(earlier))
                || !waits_for(&plan, later, earlier),
            "{later}"
        );
    }
}

#[test]
fn a_managed_label_changes_in_place_and_a_self_managed_one_rolls() {
    let spec = |tier: &str| {
        format!("defaults: {{labels: {{tier: {tier}}}}}\nnodeGroups: {{a: {{}}, b: {{type: selfManaged}}}}")
    };
    let plan = World::with(&spec("web")).plan(&spec("api"));
    let edit =
        [SettingChange { key: "labels.tier".into(), from: Some("web".into()), to: Some("api".into()) }];
    let (managed, own) = (change(&plan, "group/a"), change(&plan, "group/b"));
    assert_eq!((managed.effect, managed.drains, &managed.settings[..]), (Effect::InPlace, 0, &edit[..]));
    assert_eq!((own.effect, own.nodes, &own.settings[..]), (Effect::Roll, 2, &edit[..]));
}

#[test]
fn a_replacement_starts_at_the_live_size_and_drains_before_it_deletes() {
    let mut world = World::with("nodeGroups: {a: {size: {max: 9}}, b: {}}");
    world.group("a").desired = 7;
    let plan = world.apply("nodeGroups: {a: {size: {max: 9}, instanceTypes: [m6i.large]}, b: {}}");
    assert_in_order(
        &plan,
        &["create group/a", "wait for the nodes of group/a", "cordon", "drain", "delete group/a"],
    );
    let replaced = change(&plan, "group/a");
    assert_eq!(
        (replaced.effect, replaced.nodes, replaced.drains, plan.changes.len()),
        (Effect::Replace, 7, 7, 1)
    );
    assert_eq!(world.group("a").desired, 7);
}

#[test]
fn blue_green_replaces_what_rolling_would_roll() {
    for (strategy, effect) in [("rolling", Effect::Roll), ("blueGreen", Effect::Replace)] {
        let spec = |size: u32| {
            format!("nodeGroups: {{a: {{volume: {{size: {size}}}, update: {{strategy: {strategy}}}}}}}")
        };
        assert_eq!(change(&World::with(&spec(40)).plan(&spec(50)), "group/a").effect, effect);
    }
}

#[test]
fn a_reverted_replacement_puts_the_old_group_back() {
    let (old, new) = ("nodeGroups: {a: {}}", "nodeGroups: {a: {spot: true}}");
    let mut world = World::with(old);
    let name = world.group("a").name.clone();
    let plan = world.plan(new);
    world.run(&plan, 0..plan.steps.len() - 1);
    assert_in_order(
        &world.apply(old),
        &["put group/a back", "wait for the nodes", "drain", "delete group/a"],
    );
    assert_eq!((&world.group("a").name.clone(), world.group("a").max), (&name, 4));
}

#[test]
fn a_removed_group_leaves_by_its_own_rules_and_its_access_goes_last() {
    let world = World::with("nodeGroups: {a: {}, b: {role: {}, update: {drainTimeout: 2h}}}");
    let plan = world.plan("nodeGroups: {a: {}}");
    assert_in_order(
        &plan,
        &["cordon", "drain", "delete group/b", "delete node-access/group/b", "delete role/group/b"],
    );
    let timeout = plan.steps.iter().find_map(|step| match &step.action {
        Action::Drain { update, .. } => Some(update.drain_timeout.as_secs()),
        _ => None,
    });
    assert_eq!(timeout, Some(7200));
}

#[test]
fn a_renamed_group_is_drained_only_once_its_successor_is_ready_even_on_a_rerun() {
    let renamed = "drainer: none\nnodeGroups: {new: {type: selfManaged}}";
    let mut world = World::with("drainer: none\nnodeGroups: {old: {type: selfManaged}}");
    let plan = world.plan(renamed);
    world.run(&plan, 0..1);
    assert_in_order(&world.plan(renamed), &["wait for the nodes of group/new", "drain"]);
}

#[test]
fn the_live_size_is_kept_clamped_or_enforced() {
    for (size, nodes, drains) in [
        ("{max: 20}", 8, 0),
        ("{max: 5}", 5, 3),
        ("{min: 9, max: 20}", 9, 0),
        ("{desired: 3, max: 10}", 3, 5),
    ] {
        let mut world = World::with("nodeGroups: {a: {size: {max: 10}}}");
        world.group("a").desired = 8;
        assert!(world.plan("nodeGroups: {a: {size: {max: 10}}}").steps.is_empty());
        let plan = world.apply(&format!("nodeGroups: {{a: {{size: {size}}}}}"));
        assert_eq!((world.group("a").desired, change(&plan, "group/a").drains), (nodes, drains), "{size}");
    }
}

#[test]
fn drift_is_shown_and_mended() {
    let spec = "tags: {team: data}\nnodeGroups: {a: {labels: {tier: web}}}";
    let mut world = World::with(spec);
    let group = world.group("a");
    group.labels.insert("added".into(), "by-hand".into());
    group.asg_tags.remove("team");
    group.max = 40;
    assert_eq!(change(&world.apply(spec), "group/a").drift.len(), 3);
    assert!(world.plan(spec).steps.is_empty());

    world.facts.live.groups.clear();
    let plan = world.apply(spec);
    assert_eq!(change(&plan, "group/a").drift, ["the group was deleted by hand"]);
    assert!(world.group("a").name.ends_with("-2") && world.plan(spec).steps.is_empty());
}

#[test]
fn a_new_image_moves_no_node_until_it_is_asked_for() {
    let spec = "nodeGroups: {a: {}, b: {type: selfManaged}}";
    let mut world = World::with(spec);
    world.release += 1;
    assert!(world.plan(spec).steps.is_empty());
    world.options.refresh_images = true;
    let plan = world.apply(spec);
    assert_eq!(["group/a", "group/b"].map(|part| change(&plan, part).effect), [Effect::Roll; 2]);
    assert!(world.plan(spec).steps.is_empty());
}

#[test]
fn switching_the_autoscaler_or_drainer_rolls_no_node() {
    let groups = "nodeGroups: {a: {}, b: {type: selfManaged}}";
    let mut world = World::with(groups);
    for extra in ["autoscaler: clusterAutoscaler", "drainer: lambda", "drainer: none"] {
        let plan = world.apply(&format!("{extra}\n{groups}"));
        assert!(!plan.steps.is_empty() && plan.changes.iter().all(|change| change.drains == 0), "{extra}");
    }
}

#[test]
fn a_new_pod_network_rolls_the_nodes_even_with_max_pods_written() {
    let groups = "nodeGroups: {a: {instanceTypes: [m6i.large], kubelet: {maxPods: 20}}}";
    for network in ["podCidr: 100.64.0.0/16", "prefixDelegation: true"] {
        let plan = World::with(groups).plan(&format!("network: {{{network}}}\n{groups}"));
        assert_in_order(&plan, &["update addon/vpc-cni", "roll the nodes of group/a"]);
    }
}

#[test]
fn only_changes_the_group_named_and_removes_nothing() {
    let mut world = World::with("nodeGroups: {a: {}, b: {}, c: {}}");
    world.options.only.insert("a".into());
    let plan = world.plan("defaults: {labels: {x: y}}\nnodeGroups: {a: {}, b: {}}");
    assert_eq!(titles(&plan), ["update group/a"]);
}

#[test]
fn coredns_waits_for_a_node_that_can_run_it() {
    let mut world = World::new();
    let empty = "nodeGroups: {a: {size: {min: 0, desired: 0}}}";
    assert!(world.try_plan(empty).1.iter().any(|finding| finding.code.id == "addon-waits-for-nodes"));
    assert!(!titles(&world.apply(empty)).contains(&"create addon/coredns"));
    assert_in_order(
        &world.plan("nodeGroups: {a: {size: {min: 1}}}"),
        &["resize group/a", "create addon/coredns"],
    );
}

#[test]
fn a_failed_stack_is_cleared_away_and_made_again() {
    let spec = "nodeGroups: {a: {}}";
    let mut world = World::with(spec);
    world.facts.live.groups.clear();
    let stack = world.facts.live.stacks.values_mut().find(|stack| stack.part.key == "a").unwrap();
    (stack.status, stack.outputs) = ("ROLLBACK_COMPLETE".into(), Default::default());
    assert_in_order(&world.apply(spec), &["clear away", "create group/a"]);
    assert!(world.group("a").name.ends_with("-1"));
}

#[test]
fn new_controllers_start_once_their_identity_has_had_time_to_spread() {
    let plan = World::new().plan("autoscaler: clusterAutoscaler\nnodeGroups: {b: {type: selfManaged}}");
    for part in ["drainer/handler", "autoscaler/clusterAutoscaler"] {
        assert!(
            waits_for(&plan, &format!("apply the Kubernetes objects of {part}"), "create group/b"),
            "{part}"
        );
    }
}

#[test]
fn only_takes_nothing_away_that_another_group_uses() {
    let mut world = World::with("drainer: none\nnodeGroups: {a: {}, b: {type: selfManaged}}");
    world.options.only.insert("a".into());
    assert_eq!(titles(&world.plan("nodeGroups: {a: {labels: {x: y}}}")), ["update group/a"]);
}

/// The table in docs/changing.md.
#[test]
fn each_edit_has_the_effect_that_the_manual_gives() {
    use Effect::{InPlace, Replace, Roll};
    for (edit, effects) in [
        ("size: {max: 9}", [InPlace, InPlace]),
        ("asgTags: {a: b}", [InPlace, InPlace]),
        ("autoscale: true", [InPlace, InPlace]),
        ("taints: ['a=b:PreferNoSchedule']", [InPlace, Roll]),
        ("kubelet: {maxPods: 9}", [Roll, Roll]),
        ("bootstrap: {before: echo}", [Roll, Roll]),
        ("securityGroups: [sg-0123456789abcdef0]", [Roll, Roll]),
        ("ssh: {keyName: ops}", [Roll, Roll]),
        ("tags: {a: b}", [Roll, Roll]),
        ("instanceTypes: [t3a.medium]", [Replace, Roll]),
        ("instanceTypes: [t3.medium, t3a.medium]", [Replace, InPlace]),
        ("os: bottlerocket", [Replace, Roll]),
        ("role: {}", [Replace, Roll]),
        ("subnets: public", [Replace, Replace]),
        ("zones: [eu-west-1a]", [Replace, Replace]),
        ("spot: true", [Replace, Replace]),
        ("namePrefix: web", [Replace, Replace]),
    ] {
        let groups = "nodeGroups: {a: {}, b: {type: selfManaged}}";
        let plan = World::with(groups).plan(&format!("defaults: {{{edit}}}\n{groups}"));
        assert_eq!(["group/a", "group/b"].map(|part| change(&plan, part).effect), effects, "{edit}");
    }
}
