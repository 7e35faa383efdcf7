//! What must hold of stacks, and of the stacks before and after an edit.

use std::collections::{BTreeMap, BTreeSet};

use eksmith_core::cfn::{Input, Kind, SETTINGS, output, resource};
use eksmith_core::model::{Cluster, Creator, Version};
use eksmith_core::synth;
use ipnet::Ipv4Net;
use serde_json::{Value, json};

use crate::{SPECS, demo, parse, properties, stack};

const VERSION: Version = Version { minor: 36 };

/// The parts that are in only one of two clusters, or differ between them.
fn changed(before: &Cluster, after: &Cluster) -> Vec<String> {
    let by_part =
        |cluster| BTreeMap::from_iter(synth::stacks(cluster).into_iter().map(|s| (s.part.to_string(), s)));
    let (before, after) = (by_part(before), by_part(after));
    let parts: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    parts.into_iter().filter(|part| before.get(*part) != after.get(*part)).cloned().collect()
}

/// The text of a literal or a join, with `<Name>` for each reference.
fn joined(value: &Value) -> String {
    match (value.as_str(), value["Ref"].as_str()) {
        (Some(text), _) => text.into(),
        (_, Some(name)) => format!("<{name}>"),
        _ => value["Fn::Join"][1].as_array().expect("a join").iter().map(joined).collect(),
    }
}

#[test]
fn each_stack_follows_those_it_needs_and_takes_outputs_that_exist() {
    for (_, text) in SPECS {
        let mut outputs = BTreeMap::new();
        for stack in synth::stacks(&parse(text)) {
            let part = &stack.part;
            assert!(stack.after.iter().all(|earlier| outputs.contains_key(earlier)), "{part}");
            for input in stack.inputs.values() {
                if let Input::Output { part: earlier, key } = input {
                    let known: &Value = &outputs[earlier];
                    assert!(known[key].is_object(), "{part} takes {key} of {earlier}");
                }
            }
            let parameters = stack.template["Parameters"].as_object().into_iter().flat_map(|all| all.keys());
            assert!(parameters.eq(stack.inputs.keys()), "{part}");
            let mut sealed = Value::clone(&stack.template);
            eksmith_core::cfn::seal(&mut sealed);
            assert_eq!(sealed, *stack.template);
            assert!(
                outputs.insert(part.clone(), stack.template["Outputs"].clone()).is_none(),
                "{part} twice"
            );
        }
    }
}

#[test]
fn every_slot_in_a_manifest_is_filled_from_an_output() {
    let cluster = parse(SPECS[0].1);
    let mut filled = 0;
    for object in synth::kube_objects(&cluster, VERSION) {
        let mut text = object.manifest.to_string();
        for (slot, input) in object.fill.clone() {
            let Input::Output { part, key } = input else { panic!("{input:?}") };
            assert!(stack(&cluster, &part.to_string()).template["Outputs"][key].is_object());
            filled += text.matches(&slot).count();
            text = text.replace(&json!(slot).to_string(), "");
        }
        assert!(!text.contains("@eksmith:"), "{text}");
    }
    assert_eq!(filled, 2);
}

#[test]
fn the_control_plane_waits_for_no_gateway_and_node_roles_for_nothing() {
    let cluster = demo("nodeGroups: {a: {}}");
    assert_eq!(stack(&cluster, "cluster").after, []);
    let role = stack(&cluster, "role/default");
    assert!(role.after.is_empty() && role.inputs.is_empty());
    let after: Vec<String> = stack(&cluster, "group/a").after.iter().map(ToString::to_string).collect();
    assert_eq!(after, ["egress", "cluster", "node-access/default", "addon/kube-proxy", "addon/vpc-cni"]);
}

#[test]
fn an_edit_reaches_only_its_own_stacks() {
    let base = "access: {creator: false, admins: ['arn:aws:iam::111122223333:role/a']}
roles: {shared: {presets: [ssm]}}
network: {nat: single}
controlPlane: {logs: [api], logRetentionDays: 7}
nodeGroups: {a: {role: {presets: [efs]}}, b: {role: shared, labels: {tier: web}}}";
    let edit = |from: &str, to: &str| changed(&demo(base), &demo(&base.replace(from, to)));
    assert_eq!(edit("tier: web", "tier: api"), ["group/b"]);
    assert_eq!(edit("[ssm]", "[ebs]"), ["role/shared/shared"]);
    assert_eq!(edit("[efs]", "[ebs]"), ["role/group/a"]);
    assert_eq!(edit("single", "perZone"), ["egress"]);
    assert_eq!(edit("Days: 7", "Days: 14"), ["logs"]);
    assert_eq!(edit("nodeGroups: {", "nodeGroups: {c: {role: shared}, "), ["group/c"]);
    assert_eq!(edit("admins: [", "admins: ['arn:aws:iam::111122223333:role/0', ").len(), 1);
}

#[test]
fn settings_that_need_no_new_nodes_leave_the_launch_template_alone() {
    for kind in ["managed", "selfManaged"] {
        let data = |cluster: &str, group: &str| {
            let groups = format!("nodeGroups: {{a: {{type: {kind}, {group}}}, b: {{type: selfManaged}}}}");
            properties(&demo(&format!("{cluster}\n{groups}")), "group/a", resource::LAUNCH_TEMPLATE)
        };
        let plain = data("", "");
        for cluster in
            ["drainer: none", "drainer: lambda", "autoscaler: clusterAutoscaler", "autoscaler: karpenter"]
        {
            assert_eq!(data(cluster, ""), plain, "{cluster}");
        }
        let update = "update: {batch: 2, drainTimeout: 1m, readyTimeout: 2m}";
        for group in [
            "autoscale: true",
            "size: {min: 0, max: 9}",
            "asgTags: {a: b}",
            update,
            "update: {strategy: blueGreen}",
        ] {
            assert_eq!(data("", group), plain, "{group}");
        }
    }
}

#[test]
fn a_group_is_the_same_on_an_attached_cluster() {
    for kind in ["managed", "selfManaged"] {
        let groups = format!("nodeGroups: {{a: {{type: {kind}}}}}");
        let text = |cluster: Cluster| {
            let owner = eksmith_core::cfn::names::owner_id(&cluster.target);
            let stem = eksmith_core::cfn::names::group_stem(&cluster.target, "a", &cluster.node_groups["a"]);
            let stack = stack(&cluster, "group/a");
            let resources = stack.template["Resources"].to_string().replace(&owner, "").replace(&stem, "");
            (resources.replace("demo/team", "demo"), stack.inputs)
        };
        // As on an attached cluster, only EKS knows the service range in an existing network.
        let network =
            "network: {vpc: vpc-0123456789abcdef0, privateSubnets: [subnet-01234567, subnet-12345678]}";
        assert_eq!(
            text(demo(&format!("{network}\n{groups}"))),
            text(demo(&format!("attach: {{owner: team}}\n{groups}")))
        );
    }
}

#[test]
fn subnets_keep_their_addresses_when_zones_are_added_and_never_overlap() {
    let ranges = |zones: usize| -> BTreeMap<String, Ipv4Net> {
        let network =
            stack(&demo(&format!("network: {{zones: {zones}, podCidr: 100.64.0.0/16}}")), "network");
        let resources = network.template["Resources"].as_object().unwrap().iter();
        let subnets = resources.filter(|(_, resource)| resource["Type"] == "AWS::EC2::Subnet");
        subnets
            .map(|(id, subnet)| (id.clone(), joined(&subnet["Properties"]["CidrBlock"]).parse().unwrap()))
            .collect()
    };
    let (two, six) = (ranges(2), ranges(6));
    assert_eq!((two.len(), six.len()), (6, 18));
    assert!(two.iter().all(|(id, range)| six[id] == *range));
    for range in six.values() {
        assert_eq!(six.values().filter(|other| other.contains(range)).count(), 1, "{range}");
    }
}

#[test]
fn a_gateway_for_each_zone_only_adds_gateways_and_points_routes_at_them() {
    let resources =
        |nat| stack(&demo(&format!("network: {{nat: {nat}}}")), "egress").template["Resources"].clone();
    let (single, each) = (resources("single"), resources("perZone"));
    let differing = single.as_object().unwrap().iter().filter(|(id, resource)| each[id] != **resource);
    assert_eq!(Vec::from_iter(differing.map(|(id, _)| id)), ["PrivateRoute2", "PrivateRoute3"]);
    assert_eq!(each["PrivateRoute3"]["Properties"]["NatGatewayId"], json!({"Ref": "NatGateway3"}));
}

#[test]
fn a_principal_named_three_ways_has_one_entry() {
    let mut cluster = demo(
        "access:
  admins: ['arn:aws:iam::111122223333:role/ADMIN']
  entries:
    a: {principal: 'arn:aws:iam::111122223333:role/Admin', policies: [{policy: edit, namespaces: [x]}, view]}
    b: {principal: 'arn:aws:iam::111122223333:role/Admin', policies: [{policy: edit, namespaces: [y]}, {policy: view, namespaces: [y]}]}",
    );
    let creator = "arn:aws:iam::111122223333:role/sso/Admin";
    cluster.access.creator = Creator::Known(creator.into());
    let stacks = synth::stacks(&cluster);
    let access = stacks.iter().filter(|stack| stack.part.kind == Kind::Access);
    let entries: Vec<&Value> =
        access.flat_map(|stack| stack.template["Resources"].as_object().unwrap().values()).collect();
    let [entry] = entries[..] else { panic!("{entries:#?}") };
    assert_eq!(entry["Properties"]["PrincipalArn"], creator);
    let scopes =
        entry["Properties"]["AccessPolicies"].as_array().unwrap().iter().map(|policy| &policy["AccessScope"]);
    let (whole, some) = (json!({"Type": "cluster"}), json!({"Type": "namespace", "Namespaces": ["x", "y"]}));
    assert_eq!(Vec::from_iter(scopes), [&whole, &some, &whole]);
    assert_eq!(synth::admins(&cluster), BTreeSet::from([creator.into()]));
    assert_eq!(stack(&cluster, "cluster").template["Outputs"][output::CREATOR]["Value"], creator);
}

#[test]
fn the_most_entries_that_eks_allows_fit_their_stacks() {
    let admins = (0..3000).map(|n| format!("'arn:aws:iam::111122223333:role/teams/admin-{n}'"));
    let cluster =
        demo(&format!("access: {{creator: false, admins: [{}]}}", Vec::from_iter(admins).join(",")));
    assert_eq!(synth::stacks(&cluster).iter().filter(|stack| stack.part.kind == Kind::Access).count(), 64);
}

#[test]
fn without_access_entries_roles_are_mapped_instead() {
    let mut cluster = demo(
        "attach: {owner: team}
drainer: lambda
nodeGroups:
  a: {type: selfManaged}
  b: {type: selfManaged}
  c: {os: windows2022, role: 'arn:aws:iam::111122223333:role/windows'}",
    );
    assert_eq!(synth::role_mappings(&cluster), []);
    cluster.access.entries_supported = false;
    assert!(synth::stacks(&cluster).iter().all(|stack| !stack.template.to_string().contains("AccessEntry")));
    let mappings = synth::role_mappings(&cluster);
    let parts = mappings.iter().map(|mapping| (mapping.part.to_string(), mapping.groups.len()));
    assert_eq!(
        Vec::from_iter(parts),
        [("role/default".into(), 2), ("group/c".into(), 3), ("drainer/lambda".into(), 1)]
    );
}

#[test]
fn the_function_enters_the_vpc_only_behind_a_closed_endpoint() {
    let cluster =
        |settings| demo(&format!("{settings}\ndrainer: lambda\nnodeGroups: {{a: {{type: selfManaged}}}}"));
    let inside =
        |cluster: &Cluster| properties(cluster, "drainer/lambda", "Function")["VpcConfig"].is_object();
    assert!(!inside(&cluster("")));
    assert!(inside(&cluster("controlPlane: {endpoint: {public: false}}")));
    assert!(inside(&cluster("controlPlane: {endpoint: {publicCidrs: [203.0.113.0/24]}}")));
    let mut attached = cluster("attach: {owner: team}");
    assert!(!inside(&attached));
    attached.network.attached_endpoint_restricted = true;
    assert!(inside(&attached));
}

#[test]
fn json_in_a_string_reads_back_as_written() {
    let cluster = demo(
        r#"network: {zones: 2, podCidr: 100.64.0.0/16}
addons: {vpc-cni: {config: {podAnnotations: {note: '{{{resolve:ssm:/x}} "${A}" \ größe'}}}}
serviceAccounts: {apps/web: {via: irsa, trust: [lambda], presets: [ebs]}}"#,
    );
    assert!(!stack(&cluster, "addon/vpc-cni").template.to_string().contains("{{resolve:"));
    let text = joined(&properties(&cluster, "addon/vpc-cni", "Addon")["ConfigurationValues"]);
    let config: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(config["podAnnotations"]["note"], r#"{{{resolve:ssm:/x}} "${A}" \ größe"#);
    assert_eq!(config["eniConfig"]["subnets"]["<PodZone2>"], json!({"id": "<PodSubnet2>"}));

    let text = joined(&properties(&cluster, "service-account/apps/web", "Role")["AssumeRolePolicyDocument"]);
    let trust: Value = serde_json::from_str(&text).unwrap();
    let condition = &trust["Statement"][0]["Condition"]["StringEquals"];
    assert_eq!(condition["<ClusterOidcIssuer>:sub"], "system:serviceaccount:apps:web");
    assert_eq!(trust["Statement"][1]["Principal"]["Service"][0], "lambda.amazonaws.com");
}

#[test]
fn a_renamed_role_is_a_new_stack_and_a_new_annotation() {
    let cluster = |name| {
        demo(&format!(
            "serviceAccounts: {{apps/web: {{via: irsa, name: pods-{name}, presets: [ebs]}}}}\nnodeGroups: {{a: {{role: {{name: {name}}}}}}}"
        ))
    };
    let (old, new) = (cluster("old"), cluster("new"));
    assert_eq!(changed(&old, &new).iter().filter(|part| part.starts_with("role/group/a/")).count(), 2);
    assert_ne!(synth::kube_objects(&old, VERSION), synth::kube_objects(&new, VERSION));
}

#[test]
fn a_policy_of_the_users_is_kept_under_a_name_of_ours() {
    let cluster = demo(
        "network: {ipFamily: ipv6}\nroles: {r: {policies: {eksmith: [{Effect: Allow, Action: 's3:*', Resource: '*'}]}}}",
    );
    let policies = properties(&cluster, "role/shared/r", "Role")["Policies"].to_string();
    assert!(policies.contains("s3:*") && policies.contains("ec2:AssignIpv6Addresses"));
}

#[test]
fn long_names_make_parts_that_fit_a_tag() {
    let account = |last: char| format!("{}/{}{last}: {{presets: [ebs]}}", "n".repeat(63), "s".repeat(252));
    let cluster = demo(&format!("serviceAccounts: {{{}, {}}}", account('a'), account('b')));
    let stacks = synth::stacks(&cluster).into_iter().filter(|stack| stack.part.kind == Kind::ServiceAccount);
    let parts: BTreeSet<String> = stacks.map(|stack| stack.part.to_string()).collect();
    assert!(parts.len() == 2 && parts.iter().all(|part| part.len() <= 256), "{parts:?}");
}

#[test]
fn a_group_records_its_settings_briefly() {
    let script = "echo ".repeat(20);
    let cluster = demo(&format!(
        "tags: {{team: x}}\nnodeGroups: {{a: {{size: {{min: 1}}, labels: {{tier: web}}, bootstrap: {{before: {script}}}}}}}"
    ));
    let template = stack(&cluster, "group/a").template;
    let record = template.pointer(SETTINGS).unwrap();
    assert_eq!([&record["size.min"], &record["labels.tier"], &record["tags.team"]], ["1", "web", "x"]);
    assert_eq!(record["instanceTypes"], r#"["t3.medium"]"#);
    assert!(joined(&record["bootstrap.before"]).starts_with("sha256:"));
}

#[test]
fn controllers_tolerate_taints_only_when_no_node_is_without() {
    let tolerated = |groups: &str| {
        let objects = synth::kube_objects(&demo(&format!("nodeGroups: {{{groups}}}")), VERSION);
        objects.last().unwrap().manifest["spec"]["template"]["spec"]["tolerations"]
            .to_string()
            .contains("gpu")
    };
    let tainted = "a: {type: selfManaged, taints: ['gpu=yes:NoSchedule']}";
    assert!(tolerated(tainted));
    assert!(!tolerated(&format!("{tainted}, b: {{}}")));
}

#[test]
fn a_template_is_sent_as_ascii_and_reads_back_the_same() {
    let template = stack(&demo("tags: {team: Zürich 東京 𠮷}"), "network").template;
    let body = eksmith_core::cfn::body(&template);
    assert!(body.contains(r"Z\u00fcrich \u6771\u4eac \ud842\udfb7"), "{body}");
    assert_eq!(serde_json::from_str::<Value>(&body).unwrap(), *template);
}

#[test]
fn a_spot_price_that_is_left_out_is_taken_back() {
    let group =
        properties(&demo("nodeGroups: {a: {type: selfManaged, spot: true}}"), "group/a", resource::GROUP);
    assert_eq!(group["MixedInstancesPolicy"]["InstancesDistribution"]["SpotMaxPrice"], "");
}

#[test]
fn the_function_can_hand_a_long_drain_over() {
    let cluster = |timeout: &str| {
        demo(&format!(
            "drainer: lambda\nnodeGroups: {{a: {{type: selfManaged, update: {{drainTimeout: {timeout}}}}}}}"
        ))
    };
    assert_eq!(properties(&cluster("6h"), "drainer/lambda", "Function")["RecursiveLoop"], "Allow");
    assert!(cluster("16m").required_endpoints().contains("lambda"));
    assert!(!cluster("15m").required_endpoints().contains("lambda"));
}
