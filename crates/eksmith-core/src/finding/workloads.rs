//! What is found by holding a plan against the pods that run.

codes! {
    NO_PLACE_FOR_PODS = Error "no-place-for-pods",
        "Pods that run now would be evicted, and no node that is left could take them.",
        "Change the group or the workload so that they fit, or pass `--allow-disruption`.";
    PODS_DEPEND_ON_IT = Error "pods-depend-on-it",
        "The edit removes what running pods depend on: the last nodes, DNS, kube-proxy, the network plugin or the driver of a bound volume.",
        "Keep it in the spec, or pass `--allow-disruption`.";
    DISRUPTION_ALLOWED = Warning "disruption-allowed",
        "The plan takes running pods down, and `--allow-disruption` lets it.",
        "Leave the flag out to have such a plan refused.";
    POD_STOPS_DRAIN = Error "pod-stops-drain",
        "A node that must be drained has a pod with no controller, or one under several disruption budgets.",
        "Delete the pod or leave it one budget, or pass `--force`.";
    POD_MAY_STOP_DRAIN = Warning "pod-may-stop-drain",
        "A group that shrinks has such a pod, and its node may be one of those that go.",
        "Delete the pod or leave it one budget, or pass `--force`.";
}
