//! The order and the sizes by which workloads stay up, on both types of group.

use eksmith_core::cfn::names::{PAUSED_TAG, ROLLING_TAG};
use eksmith_core::plan::{Action, Effect, Plan};

use crate::world::World;
use crate::{assert_in_order, change, titles, waits_for};

/// Runs a test on each type. It is given a function that makes a spec of the groups, and any further lines.
fn on_both_types(test: impl Fn(&dyn Fn(&str) -> String)) {
    for kind in ["managed", "selfManaged"] {
        test(&|groups| format!("defaults: {{type: {kind}}}\nnodeGroups: {groups}"));
    }
}

/// Runs the steps before the first whose title starts so.
fn run_until(world: &mut World, plan: &Plan, title: &str) {
    let stop = titles(plan).iter().position(|it| it.starts_with(title)).expect(title);
    world.run(plan, 0..stop);
}

fn sizes(world: &World) -> Vec<u32> {
    world.facts.live.groups.values().map(|group| group.desired).collect()
}

#[test]
fn a_removal_waits_for_a_group_that_grows_also_on_a_rerun() {
    on_both_types(|spec| {
        let mut world = World::with(&spec("{old: {}, new: {size: {min: 0, desired: 0}}}"));
        let edit = spec("{new: {size: {min: 0, desired: 2}}}");
        let plan = world.plan(&edit);
        assert_in_order(&plan, &["resize group/new", "cordon"]);
        // No instance has come.
        run_until(&mut world, &plan, "wait for the nodes");
        assert_in_order(&world.plan(&edit), &["wait for the nodes of group/new", "cordon"]);
    });
}

#[test]
fn a_shrink_waits_for_a_new_group_and_for_a_roll() {
    on_both_types(|spec| {
        let world = World::with(&spec("{old: {}, b: {}}"));
        let plan = world.plan(&spec("{old: {size: {min: 0, desired: 0}}, new: {}, b: {volume: {size: 99}}}"));
        assert_in_order(
            &plan,
            &["wait for the nodes of group/new", "roll the nodes of group/b", "resize group/old"],
        );
    });
}

#[test]
fn a_group_that_rolls_and_shrinks_loses_no_node_before_the_roll() {
    on_both_types(|spec| {
        let mut world = World::with(&spec("{a: {size: {desired: 4}}}"));
        let edit = spec("{a: {size: {min: 2, max: 2}, volume: {size: 99}}}");
        let plan = world.plan(&edit);
        let mut before_roll = world.clone();
        run_until(&mut before_roll, &plan, "roll the nodes");
        assert_eq!(sizes(&before_roll)[0], 4);
        world.apply(&edit);
        assert_eq!((sizes(&world), world.plan(&edit).steps.len()), (vec![2], 0));
    });
}

#[test]
fn a_renamed_group_takes_the_live_size() {
    on_both_types(|spec| {
        let mut world = World::with(&spec("{spot: {autoscale: true, size: {min: 0, max: 9}}}"));
        world.group("spot").desired = 3;
        let size_after = |settings: &str| {
            let (mut world, edit) = (
                world.clone(),
                spec(&format!("{{apps: {{autoscale: true, size: {{min: 0, max: 9}}, {settings}}}}}")),
            );
            let warnings = Vec::from_iter(world.try_plan(&edit).1.into_iter().map(|finding| finding.help));
            world.apply(&edit);
            assert!(world.plan(&edit).steps.is_empty());
            (sizes(&world), warnings.iter().any(|help| help.contains("`renamedFrom: spot`")))
        };
        assert_eq!(size_after("labels: {a: b}"), (vec![3], false));
        assert_eq!(size_after("instanceTypes: [m6i.large], renamedFrom: spot"), (vec![3], false));
        assert_eq!(size_after("instanceTypes: [m6i.large]"), (vec![0], true));
    });
}

#[test]
fn a_renamed_group_is_drained_by_the_settings_of_its_new_name() {
    on_both_types(|spec| {
        let world = World::with(&spec("{old: {update: {drainTimeout: 1m}}}"));
        let minutes_to_drain = |more: &str| {
            let plan = world.plan(&spec(&format!("{{new: {{update: {{drainTimeout: 9m}}, {more}}}}}")));
            plan.steps.iter().find_map(|step| match &step.action {
                Action::Drain { update, .. } => Some(update.drain_timeout.as_secs() / 60),
                _ => None,
            })
        };
        assert_eq!(minutes_to_drain("renamedFrom: old"), Some(9));
        assert_eq!(minutes_to_drain(""), Some(1));
    });
}

#[test]
fn renamed_from_is_not_stored() {
    assert!(World::with("nodeGroups: {a: {renamedFrom: b}}").plan("nodeGroups: {a: {}}").steps.is_empty());
}

#[test]
fn a_stack_that_could_not_be_deleted_is_replaced_before_it_is_drained() {
    on_both_types(|spec| {
        let spec = spec("{a: {size: {max: 9}}}");
        let mut world = World::with(&spec);
        world.group("a").desired = 5;
        world.facts.live.stacks.values_mut().find(|stack| stack.part.key == "a").unwrap().status =
            "DELETE_FAILED".into();
        let plan = world.apply(&spec);
        assert_in_order(&plan, &["create group/a", "wait for the nodes", "drain", "clear away"]);
        assert_eq!((change(&plan, "group/a").drains, sizes(&world)), (5, vec![5]));
    });
}

#[test]
fn a_roll_that_stopped_gives_back_its_spare_node_but_not_an_autoscalers() {
    let spec = "nodeGroups: {a: {type: selfManaged, autoscale: true, size: {min: 2, max: 12}}}";
    for (record, live, after) in [("2", 3, 2), ("2", 10, 10), ("2+3", 5, 2), ("2+0", 3, 3)] {
        let mut world = World::with(spec);
        let group = world.group("a");
        group
            .asg_tags
            .extend([(ROLLING_TAG.into(), record.into()), (PAUSED_TAG.into(), "AZRebalance".into())]);
        group.desired = live;
        world.apply(&spec.replace("12", "11"));
        assert_eq!(sizes(&world), [after]);
    }
}

#[test]
fn a_third_generation_is_sized_by_what_serves() {
    on_both_types(|spec| {
        let named =
            |prefix: &str| spec(&format!("{{a: {{namePrefix: {prefix}, size: {{min: 1, max: 9}}}}}}"));
        let mut world = World::with(&named("one"));
        let plan = world.plan(&named("two"));
        run_until(&mut world, &plan, "drain");
        world.facts.live.groups.values_mut().find(|group| group.name.starts_with("two")).unwrap().desired = 6;
        let plan = world.apply(&named("three"));
        assert_eq!(
            (change(&plan, "group/a").nodes, change(&plan, "group/a").drains, sizes(&world)),
            (6, 7, vec![6])
        );
    });
}

#[test]
fn a_taint_that_evicts_is_never_put_on_running_nodes() {
    let tainted = "nodeGroups: {a: {taints: ['a=b:NoExecute']}, b: {}}";
    let mut world = World::with("nodeGroups: {a: {}, b: {}}");
    assert_in_order(&world.apply(tainted), &["create group/a", "drain"]);
    world.group("a").taints.clear();
    assert_in_order(&world.apply(tainted), &["create group/a", "drain"]);
    assert_eq!(titles(&world.apply("nodeGroups: {a: {}, b: {}}")), ["update group/a"]);
}

#[test]
fn a_managed_group_rolls_as_a_generation_that_starts_with_one_node_and_keeps_its_size_if_cut_off() {
    let spec =
        |size: u32| format!("nodeGroups: {{a: {{size: {{min: 3, max: 9}}, volume: {{size: {size}}}}}}}");
    let mut world = World::with(&spec(40));
    world.group("a").desired = 6;
    let plan = world.plan(&spec(50));
    assert_eq!((change(&plan, "group/a").effect, change(&plan, "group/a").drains), (Effect::Roll, 6));
    run_until(&mut world, &plan, "roll the nodes");
    assert_eq!(sizes(&world), [6, 1]);

    world.facts.live.groups.values_mut().zip([3, 4]).for_each(|(group, size)| group.desired = size);
    for carried_on_with in [40, 50, 60] {
        let mut world = world.clone();
        world.apply(&spec(carried_on_with));
        assert_eq!((sizes(&world), world.group("a").min), (vec![6], 3), "{carried_on_with}");
        assert!(world.plan(&spec(carried_on_with)).steps.is_empty());
    }
}

#[test]
fn eks_rolls_a_group_only_where_it_is_asked_to_or_eksmith_cannot_and_the_plan_says_so() {
    let spec = |settings: &str| format!("version: 1.35\nnodeGroups: {{a: {{{settings}}}}}");
    for (settings, api_is_closed, says) in [
        ("update: {strategy: eks}", false, "EKS rolls it. "),
        ("", true, "cannot use the Kubernetes API"),
        ("version: 1.34", false, "held back"),
    ] {
        let mut world = World::with("nodeGroups: {a: {}}");
        world.apply(&spec(settings));
        world.api_is_closed = api_is_closed;
        let plan = world.apply(&spec(&format!("volume: {{size: 99}}, {settings}")));
        assert_eq!(titles(&plan).last(), Some(&"roll the nodes of group/a"));
        assert!(matches!(plan.steps.last().unwrap().action, Action::UpdateStack { .. }));
        assert!(change(&plan, "group/a").notes.iter().any(|note| note.contains(says)), "{settings}");
    }
}

#[test]
fn second_generations_stay_within_the_quota_of_managed_groups() {
    for (count, at_once) in [(3, 3), (28, 2), (30, 0), (31, 1)] {
        let groups = Vec::from_iter((0..count).map(|number| format!("g{number:02}: {{}}"))).join(", ");
        let groups = format!("nodeGroups: {{{groups}}}");
        let plan = World::with(&groups).plan(&format!("defaults: {{volume: {{size: 99}}}}\n{groups}"));
        let creates = titles(&plan).into_iter().filter(|title| title.starts_with("create group"));
        let unhindered = creates
            .filter(|title| !(0..3).any(|first| waits_for(&plan, title, &format!("delete group/g0{first}"))));
        assert_eq!(unhindered.count(), at_once, "{count}");
    }
}

#[test]
fn a_hook_and_a_protection_that_a_killed_run_took_are_put_back() {
    let spec = "nodeGroups: {a: {type: selfManaged}}";
    let mut world = World::with(spec);
    let name = world.group("a").name.clone();
    world.unhooked.insert(name);
    world.protected.clear();
    assert_eq!(
        titles(&world.apply(spec)),
        [
            "protect the stack of network",
            "protect the stack of cluster",
            "restore the termination hook of group/a"
        ]
    );
    assert!(world.plan(spec).steps.is_empty());
}

#[test]
fn an_unmanaged_addon_and_its_role_outlive_their_stack() {
    let spec = |state: &str| {
        format!("nodeGroups: {{a: {{}}}}\naddons: {{aws-ebs-csi-driver: {state}, eks-pod-identity-agent: }}")
    };
    let mut world = World::with(&spec("{}"));
    let plan = world.apply(&spec("unmanaged"));
    assert_eq!(change(&plan, "addon/aws-ebs-csi-driver").effect, Effect::InPlace);
    assert_eq!(Vec::from_iter(&world.retained), ["Addon", "Role"]);
    assert!(world.plan(&spec("unmanaged")).steps.is_empty());
}

#[test]
fn the_agent_stays_for_others_associations_and_goes_with_the_specs_own() {
    let (before, after) = ("serviceAccounts: {apps/web: {}}\nnodeGroups: {a: {}}", "nodeGroups: {a: {}}");
    let removes_agent = |association: &str| {
        let mut world = World::with(before);
        world.associations.insert(association.into());
        titles(&world.plan(after)).contains(&"delete addon/eks-pod-identity-agent")
    };
    assert!(removes_agent("apps/web"));
    assert!(!removes_agent("data/web"));
}

#[test]
fn the_agent_stays_for_an_addon_that_is_unmanaged() {
    let mut world = World::with("nodeGroups: {a: {}}\naddons: {aws-ebs-csi-driver: }");
    world.associations.insert("kube-system/ebs-csi-controller-sa".into());
    let plan = world.plan("nodeGroups: {a: {}}\naddons: {aws-ebs-csi-driver: unmanaged}");
    assert!(!titles(&plan).contains(&"delete addon/eks-pod-identity-agent"));
}
