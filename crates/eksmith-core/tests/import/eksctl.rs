use eksmith_core::import::Options;
use eksmith_core::import::RemarkKind::{Lost, Placeholder, Refused, Unsafe};
use eksmith_core::model::{GroupKind, NodeGroup, Os, SshKey, Subnets};
use eksmith_core::synth;

use crate::{PUBLIC_KEY, attempt, cluster, imported, listed, options};

pub const FULL: &str = include_str!("files/eksctl.yaml");

/// Three lines, so that `rest` starts on line 4.
fn file(rest: &str) -> String {
    format!(
        "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {{name: shop, region: eu-west-1}}\n{rest}"
    )
}

fn with_group(settings: &str) -> String {
    file(&format!("nodeGroups: [{{name: web, {settings}}}]"))
}

fn group(settings: &str) -> NodeGroup {
    cluster(&imported(&with_group(settings))).node_groups.remove("web").unwrap()
}

#[test]
fn a_full_file_is_carried_whole() {
    let result = imported(FULL);
    assert_eq!(listed(&result), []);
    insta::assert_snapshot!(result.spec);
}

#[test]
fn eksctls_defaults_are_kept() {
    let result = cluster(&imported(&with_group("")));
    let web = &result.node_groups["web"];
    assert_eq!(
        (web.kind, &web.subnets, web.pods_use_node_role),
        (GroupKind::SelfManaged, &Subnets::Public, true)
    );
    assert_eq!((web.instance_types[0].name.as_str(), web.volume.size_gib), ("m5.large", 80));
    assert!(!result.control_plane.as_ref().unwrap().endpoint.private);
    assert!(result.addons.contains_key("metrics-server"));
    assert_eq!(result.to_spec()["network"]["cidr"], "192.168.0.0/16");
}

#[test]
fn sizes_follow_eksctls_rules() {
    for (settings, expected) in [
        ("", (2, 2, 2)),
        ("desiredCapacity: 5", (5, 5, 5)),
        ("desiredCapacity: 0", (0, 0, 1)),
        ("minSize: 1, maxSize: 3", (1, 1, 3)),
        ("maxSize: 7", (2, 2, 7)),
        ("minSize: 1, desiredCapacity: 3", (1, 3, 3)),
    ] {
        let size = group(settings).size;
        assert_eq!((size.min, size.desired, size.max), expected, "{settings}");
    }
}

#[test]
fn several_types_are_on_demand_unless_a_share_is_given() {
    assert_eq!(
        group("instancesDistribution: {instanceTypes: [m5.large, m5a.large], maxPrice: 0.1}").spot,
        None
    );
}

#[test]
fn keys_match_in_any_case_and_nulls_are_absent() {
    let web = group("IAM: {withAddonPolicies: {AutoScaler: yes}}, labels: null, ssh: null, ami: auto");
    assert!(web.autoscale && web.ami.is_none());
}

#[test]
fn ssh_keeps_its_key_and_its_sources() {
    let private = group("privateNetworking: true, ssh: {publicKeyPath: keys/ops.pub}").ssh.unwrap();
    assert_eq!(private.key, Some(SshKey::Public(PUBLIC_KEY.into())));
    assert_eq!(private.cidrs, ["192.168.0.0/16".parse().unwrap()]);

    let public = "ssh: {publicKeyName: ops}";
    assert_eq!(listed(&imported(&with_group(public))), [(Unsafe, 4, "nodeGroups[0].ssh")]);
    assert_eq!(group(public).ssh.unwrap().cidrs, ["0.0.0.0/0".parse().unwrap()]);
    assert_eq!(group("ssh: {publicKeyName: ops, allow: false}").ssh.unwrap().cidrs, []);
}

#[test]
fn a_private_key_is_never_copied() {
    let result = imported(&with_group("privateNetworking: true, ssh: {publicKeyPath: keys/ops}"));
    assert_eq!(listed(&result), [(Placeholder, 4, "nodeGroups.web.ssh.publicKey")]);
    assert!(!result.spec.contains("not-a-real-one"));
}

#[test]
fn what_is_not_carried_is_listed_at_its_line_and_in_the_result() {
    let result = imported(&file(
        "gitops: {flux: {gitProvider: github}}\nnodeGroups:\n- name: web\n  volumeSise: 9\n  labels: web\n  \
         privateNetworking: maybe\n- name: web\n---\nkind: Other\n",
    ));
    let expected = [
        (Lost, 4, "gitops"),
        (Lost, 7, "nodeGroups[0].volumeSise"),
        (Lost, 8, "nodeGroups[0].labels"),
        (Lost, 9, "nodeGroups[0].privateNetworking"),
        (Lost, 10, "nodeGroups[1]"),
        (Lost, 12, ""),
    ];
    assert_eq!(listed(&result), expected);
    assert!(
        result
            .spec
            .contains("#   line 9: not carried: nodeGroups[0].privateNetworking: expected true or false\n")
    );
    assert!(!result.is_complete());
}

#[test]
fn what_the_loader_refuses_is_listed_at_the_sources_line() {
    let result = imported(&file("nodeGroups:\n- name: web\n  volumeSize: 20\n  maxPodsPerNode: lots\n"));
    assert_eq!(listed(&result), [(Refused, 7, "nodeGroups.web.kubelet.maxPods")]);
}

#[test]
fn placeholders_stay_as_typed_until_they_are_set() {
    let text = file(
        "nodeGroups:\n- name: web\n  instanceType: <type>\n  securityGroups: {attachIDs: [${GROUP}]}\n  \
         ami: {{ image }}\n  preBootstrapCommands: ['echo ${HOME}']\n",
    );
    let result = imported(&text);
    let expected = [
        (Placeholder, 6, "nodeGroups.web.instanceTypes.0"),
        (Placeholder, 7, "nodeGroups.web.securityGroups.0"),
        (Placeholder, 8, "nodeGroups.web.ami"),
    ];
    assert_eq!(listed(&result), expected);
    assert!(
        ["<type>", "${GROUP}", "{{ image }}", "echo ${HOME}"].iter().all(|typed| result.spec.contains(typed))
    );

    let filled =
        attempt(&with_group("desiredCapacity: ${COUNT}"), &options(&[("COUNT", "7"), ("CUONT", "7")]))
            .unwrap();
    assert_eq!(cluster(&filled).node_groups["web"].size.desired, 7);
    assert_eq!(listed(&filled), [(Lost, 0, "--set CUONT")]);
}

#[test]
fn a_script_arrives_byte_for_byte() {
    let script = "  printf '%s\\n' \"${A}\"\t# é\n\ncat <<EOF\n  ---\nEOF\n";
    let web = group(&format!("preBootstrapCommands: [{}]", serde_json::json!(script)));
    assert_eq!(web.bootstrap.before.as_deref(), Some(script));
}

#[test]
fn a_call_of_the_bootstrap_script_becomes_settings() {
    let script = "#!/bin/bash\n/etc/eks/bootstrap.sh shop --local-disks raid0 --kubelet-extra-args '--node-labels=a=b'\n";
    let web = group(&format!(
        "ami: ami-0123456789abcdef0, overrideBootstrapCommand: {}",
        serde_json::json!(script)
    ));
    assert_eq!((web.os, web.labels["a"].as_str(), web.bootstrap.before), (Os::Al2, "b", None));
    assert_eq!(web.bootstrap.args, ["--local-disks", "raid0"]);
}

#[test]
fn attach_takes_the_groups_alone_with_their_subnets() {
    let text = file(
        "vpc: {subnets: {private: {eu-west-1a: {id: subnet-0123456789abcdef0}}}}\naddons: [{name: coredns}]\n\
         managedNodeGroups: [{name: web, privateNetworking: true}]",
    );
    let result = attempt(&text, &Options { attach: Some("team".into()), ..Options::default() }).unwrap();
    assert_eq!(listed(&result), []);
    let result = cluster(&result);
    assert_eq!((result.target.attach.as_deref(), result.addons.len()), (Some("team"), 0));
    assert_eq!(result.node_groups["web"].subnets, Subnets::Ids(vec!["subnet-0123456789abcdef0".into()]));
}

#[test]
fn a_namespace_scope_never_widens_to_the_cluster() {
    let result = imported(&file(
        "accessConfig: {accessEntries: [{principalARN: 'arn:aws:iam::111122223333:role/a', accessPolicies: [{policyARN: \
         'arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy', accessScope: {type: namespace}}]}]}",
    ));
    assert_eq!(listed(&result), [(Placeholder, 4, "access.entries.a.policies.0.namespaces.0")]);
}

#[test]
fn a_private_cluster_gets_its_endpoints() {
    let text = file(
        "privateCluster: {enabled: true, additionalEndpointServices: [logs]}\n\
         managedNodeGroups: [{name: web, privateNetworking: true}]",
    );
    let spec = cluster(&imported(&text)).to_spec();
    assert_eq!(
        (&spec["network"]["nat"], &spec["controlPlane"]["endpoint"]["public"]),
        (&"none".into(), &false.into())
    );
    assert!(
        ["logs", "ecr.api"]
            .iter()
            .all(|name| spec["network"]["endpoints"].as_array().unwrap().contains(&(*name).into()))
    );
}

#[test]
fn listed_subnets_are_existing_ones_even_without_an_id() {
    let result = imported(&file(
        "vpc:\n  subnets:\n    private:\n      eu-west-1a: {id: subnet-0123456789abcdef0}\n      eu-west-1b: {cidr: 10.0.2.0/24}",
    ));
    assert_eq!(listed(&result), [(Placeholder, 8, "network.privateSubnets.1")]);
}

#[test]
fn app_mesh_becomes_a_policy() {
    let spec = cluster(&imported(&with_group("iam: {withAddonPolicies: {appMesh: true}}"))).to_spec();
    let actions = spec["nodeGroups"]["web"]["role"]["policies"]["app-mesh"]["Statement"][0]["Action"]
        .as_array()
        .unwrap();
    assert_eq!(
        (actions.len(), &actions[0], &actions[17]),
        (18, &"appmesh:*".into(), &"route53:UpdateHealthCheck".into())
    );
}

#[test]
fn own_tags_labels_and_annotations_reach_what_they_are_for() {
    let result = cluster(&imported(FULL));
    let stacks = synth::stacks(&result);
    for (kind, key, value) in [
        ("EKS::Addon", "tier", "system"),
        ("EKS::FargateProfile", "tier", "batch"),
        ("IAM::Role", "data", "financial"),
    ] {
        let tag = serde_json::json!({"Key": key, "Value": value});
        let resources =
            stacks.iter().flat_map(|stack| stack.template["Resources"].as_object().unwrap().values());
        let has_tag = |resource: &&serde_json::Value| {
            resource["Properties"]["Tags"].as_array().is_some_and(|tags| tags.contains(&tag))
        };
        let tagged: Vec<_> =
            resources.filter(has_tag).map(|resource| resource["Type"].as_str().unwrap()).collect();
        assert_eq!(tagged, [format!("AWS::{kind}")]);
    }
    let objects = synth::kube_objects(&result, result.version.unwrap());
    let mut metadata = objects.iter().map(|object| &object.manifest["metadata"]);
    let account = metadata.find(|metadata| metadata["name"] == "statements").unwrap();
    assert_eq!(account["labels"]["app"], "statements");
    assert_eq!(account["annotations"]["eks.amazonaws.com/sts-regional-endpoints"], "true");

    for (from, to) in [("tier: system", "aws:tier: system"), ("app: statements", "app: not a label")] {
        let result = imported(&FULL.replace(from, to));
        assert!(matches!(listed(&result)[..], [(Refused, ..)]), "{}", result.spec);
    }
}

#[test]
fn subnets_need_no_vpc_id() {
    let result = imported(&file(
        "vpc: {subnets: {private: {a: {id: subnet-0123456789abcdef0}, b: {id: subnet-0123456789abcdef1}}}}",
    ));
    assert_eq!(listed(&result), []);
    assert_eq!(cluster(&result).to_spec()["network"]["privateSubnets"][1], "subnet-0123456789abcdef1");
}

#[test]
fn a_group_is_held_to_a_size_only_if_the_source_names_one() {
    assert!(imported(&with_group("minSize: 1, maxSize: 9")).spec.contains("size: {min: 1, max: 9}"));
    assert!(imported(&with_group("desiredCapacity: 1, maxSize: 9")).spec.contains("desired: 1"));
}

#[test]
fn the_device_plugin_that_eksctl_installs_is_listed() {
    for (settings, maker) in [
        ("instanceType: g5.xlarge", Some("NVIDIA")),
        ("instanceType: inf2.xlarge", Some("Neuron")),
        ("instanceType: g5.xlarge, amiFamily: Bottlerocket", None),
    ] {
        let result = imported(&with_group(settings));
        assert_eq!(listed(&result), Vec::from_iter(maker.map(|_| (Lost, 4, "nodeGroups[0]"))), "{settings}");
        assert!(maker.is_none_or(|maker| result.spec.contains(maker)));
    }
}

#[test]
fn a_variable_for_the_bootstrap_script_is_listed() {
    let exporting = |name| {
        imported(&with_group(&format!(
            r#"overrideBootstrapCommand: "export {name}=--v=4\n/etc/eks/bootstrap.sh shop""#
        )))
    };
    assert_eq!(
        listed(&exporting("KUBELET_EXTRA_ARGS")),
        [(Lost, 4, "nodeGroups[0].overrideBootstrapCommand")]
    );
    assert_eq!(listed(&exporting("OURS")), []);
}

#[test]
fn ssh_starts_bottlerockets_admin_container() {
    for (settings, expected) in [
        ("ssh: {publicKeyName: ops}", Some(true)),
        ("ssh: {publicKeyName: ops, allow: false}", None),
        ("ssh: {publicKeyName: ops}, bottlerocket: {enableAdminContainer: false}", Some(false)),
        ("", None),
    ] {
        let spec = cluster(&imported(&with_group(&format!("amiFamily: Bottlerocket, {settings}")))).to_spec();
        let admin = &spec["nodeGroups"]["web"]["bootstrap"]["settings"]["host-containers"]["admin"];
        assert_eq!(admin["enabled"].as_bool(), expected, "{settings}");
    }
}

#[test]
fn an_addons_version_is_written_as_eks_does() {
    for (written, expected) in [
        ("1.20.4", "v1.20.4-eksbuild.1"),
        ("v1.20.4", "v1.20.4-eksbuild.1"),
        ("1.20.4-eksbuild.3", "v1.20.4-eksbuild.3"),
        ("latest", "latest"),
    ] {
        let result = imported(&file(&format!("addons: [{{name: vpc-cni, version: {written}}}]")));
        assert_eq!(cluster(&result).to_spec()["addons"]["vpc-cni"]["version"], expected);
    }
}

#[test]
fn a_setting_is_lost_only_where_it_has_an_effect() {
    let pools = |count, types| {
        with_group(&format!(
            "instancesDistribution: {{onDemandPercentageAboveBaseCapacity: 0, spotInstancePools: {count}, instanceTypes: [{types}]}}"
        ))
    };
    for (text, is_lost) in [
        (pools(5, "m5.large, m5a.large"), false),
        (pools(1, "m5.large, m5a.large"), true),
        (pools(3, "m5.large, m5a.large, m6i.large"), true),
        (with_group("availabilityZones: [eu-west-1a], asgSuspendProcesses: [AZRebalance]"), false),
        (with_group("availabilityZones: [eu-west-1a], asgSuspendProcesses: [Launch]"), true),
        (with_group("asgSuspendProcesses: [AZRebalance]"), true),
        (file("privateCluster: {enabled: false, additionalEndpointServices: [logs]}"), false),
    ] {
        assert_eq!(!listed(&imported(&text)).is_empty(), is_lost, "{text}");
    }
}
