//! The kubelet's flags and configuration, whichever way they reach it.

use serde_json::Value;

use super::expected::Expected::{self, Any, Flag, Integer, List, Map, Open, Reserved, Text};
use super::expected::{LABELS, OURS, TAINTS};
use super::node_setup::NodeSetup;
use super::quote;
use crate::finding::Finding;
use crate::finding::bootstrap::{BAD_NODE_SETTING, BOOTSTRAP_CONFLICT};
use crate::model::Tree;

/// Answers on the node once its kubelet is up. The defaults of `healthzBindAddress` and `healthzPort`.
pub(super) const HEALTH: &str = "http://127.0.0.1:10248/healthz";

/// KubeletConfiguration as of 1.36, from kubernetes/kubelet, config/v1beta1/types.go. It is assumed that the
/// kubelet only logs a field that it does not know.
pub(super) const CONFIG: Expected = Open(&[
    ("providerID", OURS),
    ("registerWithTaints", TAINTS),
    (
        "cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach
         enableDebugFlagsHandler enableDebuggingHandlers enableProfilingHandler enableServer
         enableSystemLogHandler enableSystemLogQuery failCgroupV1 failSwapOn kernelMemcgNotification
         localStorageCapacityIsolation makeIPTablesUtilChains mergeDefaultEvictionSettings
         protectKernelDefaults registerNode rotateCertificates runOnce seccompDefault serializeImagePulls
         serverTLSBootstrap singleProcessOOMKill",
        Flag,
    ),
    (
        "containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod
         healthzPort imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit
         iptablesMasqueradeBit kubeAPIBurst kubeAPIQPS maxOpenFiles maxParallelImagePulls maxPods
         nodeLeaseDurationSeconds nodeStatusMaxImages oomScoreAdj podPidsLimit podsPerCore port readOnlyPort
         registryBurst registryPullQPS",
        Integer,
    ),
    (
        "address apiVersion cgroupDriver cgroupRoot clusterDomain configMapAndSecretChangeDetectionStrategy
         containerLogMaxSize containerLogMonitorInterval containerRuntimeEndpoint contentType
         cpuCFSQuotaPeriod cpuManagerPolicy cpuManagerReconcilePeriod evictionPressureTransitionPeriod
         fileCheckFrequency hairpinMode healthzBindAddress httpCheckFrequency imageMaximumGCAge
         imageMinimumGCAge imagePullCredentialsVerificationPolicy imageServiceEndpoint kind
         kubeReservedCgroup kubeletCgroups memoryManagerPolicy memoryReservationPolicy
         nodeStatusReportFrequency nodeStatusUpdateFrequency podCIDR podLogsDir reservedSystemCPUs resolvConf
         runtimeRequestTimeout showHiddenMetricsForVersion shutdownGracePeriod
         shutdownGracePeriodCriticalPods staticPodPath staticPodURL streamingConnectionIdleTimeout
         syncFrequency systemCgroups systemReservedCgroup tlsCertFile tlsMinVersion tlsPrivateKeyFile
         topologyManagerPolicy topologyManagerScope volumePluginDir volumeStatsAggPeriod",
        Text,
    ),
    (
        "allowedUnsafeSysctls clusterDNS enforceNodeAllocatable preloadedImagesVerificationAllowlist
         tlsCipherSuites",
        List(&Text),
    ),
    (
        "cpuManagerPolicyOptions evictionHard evictionMinimumReclaim evictionSoft evictionSoftGracePeriod
         kubeReserved qosReserved systemReserved topologyManagerPolicyOptions",
        Map(&Text),
    ),
    ("featureGates", Map(&Flag)),
    ("reservedMemory shutdownGracePeriodByPodPriority tlsCurvePreferences", List(&Any)),
    (
        "authentication authorization crashLoopBackOff logging memorySwap staticPodURLHeader tracing
         userNamespaces",
        Map(&Any),
    ),
    ("memoryThrottlingFactor", Any),
]);

/// The flags as of 1.34, less those of cAdvisor that do nothing. The kubelet exits on one that it does not
/// know. The list is assumed to be whole, so a flag that it lacks only warns.
const FLAGS: Expected = Open(&[
    (
        "--bootstrap-kubeconfig --cloud-provider --hostname-override --kubeconfig --node-ip --provider-id",
        OURS,
    ),
    ("--config --config-dir", Reserved("Move the file's settings to `kubelet.config`.")),
    ("--max-pods", Reserved("Move it to `kubelet.maxPods`.")),
    ("--node-labels", LABELS),
    ("--register-with-taints", TAINTS),
    (
        "-v --address --allowed-unsafe-sysctls --anonymous-auth --authentication-token-webhook
         --authentication-token-webhook-cache-ttl --authorization-mode
         --authorization-webhook-cache-authorized-ttl --authorization-webhook-cache-unauthorized-ttl
         --cert-dir --cgroup-driver --cgroup-root --cgroups-per-qos --client-ca-file --cluster-dns
         --cluster-domain --container-log-max-files --container-log-max-size --container-runtime-endpoint
         --containerd --contention-profiling --cpu-cfs-quota --cpu-cfs-quota-period --cpu-manager-policy
         --cpu-manager-policy-options --cpu-manager-reconcile-period --enable-controller-attach-detach
         --enable-debugging-handlers --enable-server --enforce-node-allocatable --event-burst --event-qps
         --eviction-hard --eviction-max-pod-grace-period --eviction-minimum-reclaim
         --eviction-pressure-transition-period --eviction-soft --eviction-soft-grace-period
         --exit-on-lock-contention --experimental-allocatable-ignore-eviction --experimental-mounter-path
         --fail-cgroupv1 --fail-swap-on --feature-gates --file-check-frequency --hairpin-mode
         --healthz-bind-address --healthz-port --housekeeping-interval --http-check-frequency
         --image-credential-provider-bin-dir --image-credential-provider-config --image-gc-high-threshold
         --image-gc-low-threshold --image-service-endpoint --kernel-memcg-notification --kube-api-burst
         --kube-api-content-type --kube-api-qps --kube-reserved --kube-reserved-cgroup --kubelet-cgroups
         --local-storage-capacity-isolation --lock-file --log-flush-frequency --log-json-info-buffer-size
         --log-json-split-stream --log-text-info-buffer-size --log-text-split-stream --logging-format
         --make-iptables-util-chains --manifest-url --manifest-url-header --max-open-files
         --maximum-dead-containers --maximum-dead-containers-per-container --memory-manager-policy
         --minimum-container-ttl-duration --minimum-image-ttl-duration --node-status-max-images
         --node-status-update-frequency --oom-score-adj --pod-cidr --pod-manifest-path --pod-max-pids
         --pods-per-core --port --protect-kernel-defaults --qos-reserved --read-only-port --register-node
         --registry-burst --registry-qps --reserved-cpus --reserved-memory --resolv-conf --root-dir
         --rotate-certificates --rotate-server-certificates --runonce --runtime-cgroups
         --runtime-request-timeout --seccomp-default --serialize-image-pulls
         --streaming-connection-idle-timeout --sync-frequency --system-cgroups --system-reserved
         --system-reserved-cgroup --tls-cert-file --tls-cipher-suites --tls-min-version
         --tls-private-key-file --topology-manager-policy --topology-manager-policy-options
         --topology-manager-scope --v --vmodule --volume-plugin-dir --volume-stats-agg-period
         --windows-priorityclass",
        Any,
    ),
]);

/// The labels and taints of a node that joins by itself, and then the user's flags.
pub(super) fn flags(node: &NodeSetup) -> Vec<String> {
    let mut flags = Vec::new();
    if let Some(join) = &node.join {
        let labels: Vec<String> = join.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let taints: Vec<String> = join.taints.iter().map(ToString::to_string).collect();
        for (flag, items) in [("--node-labels", labels), ("--register-with-taints", taints)] {
            flags.extend((!items.is_empty()).then(|| format!("{flag}={}", items.join(","))));
        }
    }
    flags.extend(node.kubelet_args.iter().cloned());
    flags
}

/// For an image whose script writes the configuration: all flags on one line, and a file to put in
/// `config_dir`. Both beat what that script writes.
pub(super) fn overrides(node: &NodeSetup, config_dir: &str) -> (String, Option<String>) {
    let file = (!node.kubelet_config.is_empty()).then(|| {
        let mut config = Tree::from_iter([
            ("apiVersion".into(), "kubelet.config.k8s.io/v1beta1".into()),
            ("kind".into(), "KubeletConfiguration".into()),
        ]);
        config.extend(node.kubelet_config.clone());
        quote::yaml(&config)
    });
    let mut flags = flags(node);
    flags.extend(node.max_pods.map(|limit| format!("--max-pods={limit}")));
    flags.extend(file.is_some().then(|| format!("--config-dir={config_dir}")));
    (flags.join(" "), file)
}

pub(super) fn check(node: &NodeSetup) -> Vec<Finding> {
    let config_path = node.at("kubelet.config");
    let mut findings = CONFIG.check_tree(node.kubelet_config, &config_path, "the kubelet");
    let mut names: Vec<_> =
        node.kubelet_config.keys().map(|key| (key.as_str(), config_path.name(key))).collect();

    // Every image joins the flags into one line, and later splits that at spaces and quotes.
    let survives =
        |c: char| c.is_ascii_graphic() && !"'\"".contains(c) && (c != '\\' || node.os.is_windows());
    let mut awaits_value = false;
    for (index, argument) in node.kubelet_args.iter().enumerate() {
        let path = node.at("kubelet.args").name(index);
        for word in argument.split(' ').filter(|word| !word.is_empty()) {
            let is_value = std::mem::take(&mut awaits_value) && !word.starts_with("--");
            if !word.chars().all(survives) || !(is_value || word.starts_with('-')) {
                let message = format!("`{argument}` would not reach the kubelet as one flag");
                findings.push(Finding::new(BAD_NODE_SETTING, path, message).help(
                    "Write `--flag=value` in ASCII, without spaces, quotes or backslashes, or use `kubelet.config`.",
                ));
                break;
            } else if !is_value {
                let flag = word.split('=').next().unwrap_or(word);
                awaits_value = flag == word;
                findings.extend(FLAGS.check_entry(flag, &Value::Null, &path, "the kubelet"));
                names.push((flag, path.clone()));
            }
        }
    }

    if node.awaits_kubelet() {
        for (name, path) in names.into_iter().filter(|(name, _)| name.contains("healthz")) {
            let message =
                format!("`bootstrap.after` and CloudFormation's signal wait on {HEALTH}; `{name}` moves it");
            findings.push(Finding::new(BOOTSTRAP_CONFLICT, path, message));
        }
    }
    // Before 1.30 the kubelet reads drop-in files only behind a switch. See awslabs/amazon-eks-ami,
    // nodeadm/internal/kubelet/config.go.
    if node.version.is_some_and(|version| version.minor < 30) && !node.kubelet_config.is_empty() {
        let finding = node.not_on_this_os("kubelet.config", "takes it as a drop-in file, from version 1.30");
        findings.push(finding.help("Use `kubelet.args`, or a later `version`."));
    }
    findings
}
