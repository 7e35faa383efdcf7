//! What a node could not honour is refused at its setting, and nothing else is.

use eksmith_core::{bootstrap, spec};

/// Each finding as its code and its path within the group.
fn findings(group: &str) -> Vec<String> {
    let text = format!(
        "name: demo\nregion: eu-west-1\nversion: '1.32'\nnodeGroups: {{linux: {{}}, a: {{{group}}}}}"
    );
    let found = match spec::parse(&text) {
        Ok(cluster) => bootstrap::check(&cluster, "a", &cluster.node_groups["a"]),
        Err(faults) => faults.into_iter().filter(|fault| fault.is_error()).collect(),
    };
    found.iter().map(|it| format!("{} {}", it.code.id, it.path.0.get(2..).unwrap_or(&[]).join("."))).collect()
}

/// Each line is a group's settings, `=>`, and the path at which it has the one finding `code`.
fn each_gives(code: &str, cases: &str) {
    for case in cases.trim().lines() {
        let (group, path) = case.rsplit_once(" => ").unwrap();
        assert_eq!(findings(group), [format!("{code} {path}")], "{group}");
    }
}

#[test]
fn what_the_os_lacks() {
    each_gives(
        "not-on-this-os",
        r##"
        bootstrap: {args: [--local-disks, raid0]} => bootstrap.args
        os: al2, bootstrap: {settings: {a: b}} => bootstrap.settings
        os: bottlerocket, bootstrap: {before: ls} => bootstrap.before
        os: bottlerocket, bootstrap: {after: ls} => bootstrap.after
        os: bottlerocket, bootstrap: {cloudInit: "a: b"} => bootstrap.cloudInit
        os: bottlerocket, bootstrap: {args: [a]} => bootstrap.args
        os: bottlerocket, kubelet: {args: [--v=3]} => kubelet.args
        os: bottlerocket, kubelet: {config: {hairpinMode: none}} => kubelet.config.hairpinMode
        os: windows2022, bootstrap: {cloudInit: "a: b"} => bootstrap.cloudInit
        os: windows2022, bootstrap: {settings: {a: b}} => bootstrap.settings
        os: windows2022, bootstrap: {before: "#!/bin/bash\nls"} => bootstrap.before"##,
    );
}

#[test]
fn what_eks_leaves_no_room_for() {
    let cases = r#"
        os: al2, bootstrap: {args: [--local-disks, raid0]} => bootstrap.args
        os: windows2022, bootstrap: {after: ls} => bootstrap.after
        os: windows2022, bootstrap: {args: [-DNSClusterIP, 10.0.0.2]} => bootstrap.args
        os: windows2022, kubelet: {maxPods: 5} => kubelet.maxPods
        os: windows2022, kubelet: {args: [--v=3]} => kubelet.args
        os: windows2022, kubelet: {config: {kubeAPIQPS: 9}} => kubelet.config
        bootstrap: {settings: {kubelet: {maxPodsExpression: max_pods}}} => bootstrap.settings.kubelet.maxPodsExpression
        os: bottlerocket, bootstrap: {settings: {motd: 'a "b"'}} => bootstrap.settings.motd
        os: bottlerocket, bootstrap: {settings: {ntp: {options: [1, a]}}} => bootstrap.settings.ntp.options
        os: bottlerocket, bootstrap: {settings: {pki: {a.b: {trusted: true}}}} => bootstrap.settings.pki.a.b"#;
    each_gives("bootstrapped-by-eks", cases);
    for (group, _) in cases.lines().filter_map(|case| case.split_once(" => ")) {
        assert_eq!(findings(&format!("type: selfManaged, {group}")), [""; 0], "{group}");
    }
}

#[test]
fn what_would_override_ours() {
    each_gives(
        "bootstrap-conflict",
        r#"
        bootstrap: {settings: {cluster: {name: other}}} => bootstrap.settings.cluster
        bootstrap: {settings: {kubelet: {flags: [--v=3]}}} => bootstrap.settings.kubelet.flags
        kubelet: {args: [--v=3, --node-labels=a=b]} => kubelet.args.1
        kubelet: {args: ["--v=3 --max-pods 9"]} => kubelet.args.0
        type: selfManaged, instanceProfile: p, launchTemplate: {id: lt-0123456789abcdef0, version: 1}, update: {strategy: cloudFormation} => update.strategy
        kubelet: {maxPods: 5, config: {maxPods: 6}} => kubelet.config.maxPods
        kubelet: {config: {healthzPort: 0}}, bootstrap: {after: ls} => kubelet.config.healthzPort
        os: al2, type: selfManaged, bootstrap: {args: [--kubelet-extra-args, x]} => bootstrap.args.0
        os: windows2022, type: selfManaged, bootstrap: {args: [-EKSClusterName, x]} => bootstrap.args.0
        os: bottlerocket, bootstrap: {settings: {kubernetes: {api-server: x}}} => bootstrap.settings.kubernetes.api-server
        os: bottlerocket, kubelet: {config: {eventBurst: 1}}, bootstrap: {settings: {kubernetes: {event-burst: 2}}} => kubelet.config.eventBurst"#,
    );
}

#[test]
fn what_the_node_would_ignore_or_fail_on() {
    each_gives(
        "bad-node-setting",
        r#"
        bootstrap: {settings: {instance: {disks: {}}}} => bootstrap.settings.instance.disks
        bootstrap: {settings: {instance: {localStorage: {strategy: raid0}}}} => bootstrap.settings.instance.localStorage.strategy
        bootstrap: {settings: {containerd: {config: "[open"}}} => bootstrap.settings.containerd.config
        kubelet: {config: {maxPods: 0}} => kubelet.config.maxPods
        kubelet: {config: {clusterDns: [10.0.0.2]}} => kubelet.config.clusterDns
        kubelet: {config: {kubeReserved: {cpu: 1}}} => kubelet.config.kubeReserved.cpu
        kubelet: {args: ["--cluster-domain='a'"]} => kubelet.args.0
        kubelet: {args: ["--cluster-domain=a b"]} => kubelet.args.0
        os: al2, type: selfManaged, bootstrap: {args: [--local-disks=raid0]} => bootstrap.args.0
        os: al2, type: selfManaged, bootstrap: {args: [--enable-docker-bridge, "true"]} => bootstrap.args.0
        os: bottlerocket, bootstrap: {settings: {kubernetes: {maxPods: 5}}} => bootstrap.settings.kubernetes.maxPods
        os: bottlerocket, bootstrap: {settings: {kubernetes.log-level: 5}} => bootstrap.settings.kubernetes.log-level
        os: bottlerocket, bootstrap: {settings: {kubernetes: {event-qps: many}}} => bootstrap.settings.kubernetes.event-qps
        os: bottlerocket, bootstrap: {settings: {kernel: {sysctl: {vm.swappiness: 1}}}} => bootstrap.settings.kernel.sysctl.vm.swappiness
        os: windows2022, bootstrap: {before: <powershell>ls</powershell>} => bootstrap.before"#,
    );
}

#[test]
fn a_second_bootstrap() {
    each_gives(
        "second-bootstrap",
        r#"
        bootstrap: {after: "set -e\nsudo -E A=b /etc/eks/bootstrap.sh demo"} => bootstrap.after
        os: al2, bootstrap: {before: "true && /bin/bash /etc/eks/bootstrap.sh demo"} => bootstrap.before
        os: al2, type: selfManaged, bootstrap: {cloudInit: "runcmd:\n- /etc/eks/bootstrap.sh demo"} => bootstrap.cloudInit
        os: windows2022, bootstrap: {before: "& $script -EKSClusterName demo"} => bootstrap.before"#,
    );
}

#[test]
fn documents_that_cloud_init_cannot_read() {
    each_gives(
        "bad-cloud-init",
        r##"
        bootstrap: {cloudInit: echo hello} => bootstrap.cloudInit
        bootstrap: {cloudInit: "#cloud-config\npackages: [open"} => bootstrap.cloudInit
        bootstrap: {cloudInit: "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig"} => bootstrap.cloudInit
        bootstrap: {cloudInit: "Content-Type: multipart/mixed\n\n--b\n\na: b\n--b--"} => bootstrap.cloudInit
        bootstrap: {cloudInit: "Content-Type: multipart/mixed; boundary=b\n\n--b\n\na: b"} => bootstrap.cloudInit
        bootstrap: {cloudInit: "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/x-shellscript\n#!/bin/sh\n\nls\n--b--"} => bootstrap.cloudInit"##,
    );
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth| {
        let wrap =
            |inner, b| format!(r"Content-Type: multipart/mixed; boundary={b}\n\n--{b}\n{inner}\n--{b}--");
        findings(&format!("bootstrap: {{cloudInit: \"{}\"}}", (0..depth).fold(r"\na: b".to_string(), wrap)))
    };
    assert_eq!(nested(8), [""; 0]);
    assert_eq!(nested(9), ["bad-cloud-init bootstrap.cloudInit"]);
}

#[test]
fn user_data_is_measured_as_encoded_and_with_what_aws_adds() {
    for kind in ["managed", "selfManaged"] {
        let with = |script: String| findings(&format!("type: {kind}, bootstrap: {{before: {script}}}"));
        assert_eq!(with("a".repeat(12_000)), [""; 0]);
        assert_eq!(with("a".repeat(13_000)), ["user-data-too-large bootstrap"]);
        assert_eq!(with("ö".repeat(5_000)), ["user-data-too-large bootstrap"]);
    }
}

#[test]
fn what_may_work_is_a_warning() {
    each_gives(
        "unknown-node-setting",
        r#"
        kubelet: {config: {fieldOfNextYear: 1}} => kubelet.config.fieldOfNextYear
        kubelet: {args: [--flag-of-next-year]} => kubelet.args.0
        os: bottlerocket, bootstrap: {settings: {next-year: {a: b}}} => bootstrap.settings.next-year"#,
    );
    each_gives(
        "more-pods-than-addresses",
        "instanceTypes: [m5.large], kubelet: {maxPods: 30} => kubelet.maxPods",
    );
}

#[test]
fn what_works_passes() {
    for group in [
        "instanceTypes: [m5.large], kubelet: {maxPods: 29}",
        "kubelet: {args: [--v, '3', '--oom-score-adj -999', --eviction-hard=memory.available<5%]}",
        r##"os: al2, bootstrap: {before: "# /etc/eks/bootstrap.sh follows\nsed -i s/a/b/ /etc/eks/bootstrap.sh"}"##,
        r##"bootstrap: {cloudInit: "#cloud-config\nwrite_files:\n- {path: /a, content: !!binary /w==}"}"##,
        r##"bootstrap: {cloudInit: "#cloud-boothook\necho early"}"##,
    ] {
        assert_eq!(findings(group), [""; 0], "{group}");
    }
}
