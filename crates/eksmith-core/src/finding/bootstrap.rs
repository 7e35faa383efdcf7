//! What keeps a setting from reaching a node.

codes! {
    NOT_ON_THIS_OS = Error "not-on-this-os",
        "The group's operating system has no way to honour the setting.",
        "Remove it, or set it to null in this group if it comes from `defaults`.";
    BOOTSTRAPPED_BY_EKS = Error "bootstrapped-by-eks",
        "EKS writes the bootstrap of a managed group on its own image, and leaves no room for the setting.",
        "Make the group `type: selfManaged`, or give it an `ami`.";
    BOOTSTRAP_CONFLICT = Error "bootstrap-conflict",
        "The setting would override something that eksmith or the image sets, or that has a key of its own.",
        "Remove it.";
    SECOND_BOOTSTRAP = Error "second-bootstrap",
        "A script calls the image's bootstrap script, which is absent or is called anyway.",
        "Remove the call, and move its options to `labels`, `taints`, `kubelet` or `bootstrap.args`.";
    BAD_NODE_SETTING = Error "bad-node-setting",
        "The node would ignore a setting or argument as it is written, or fail to start on it.",
        "Correct its name or its value.";
    UNKNOWN_NODE_SETTING = Warning "unknown-node-setting",
        "A kubelet or Bottlerocket setting is not one that eksmith knows. It is passed on as written.",
        "Check that the group's version has it: a node may not start with a setting that it does not know.";
    BAD_CLOUD_INIT = Error "bad-cloud-init",
        "`bootstrap.cloudInit` is not something that cloud-init can read.",
        "Give a cloud-config document, or a whole MIME document with a blank line after each block of headers.";
    USER_DATA_TOO_LARGE = Error "user-data-too-large",
        "A group's user data does not fit EC2's limit of 16,384 bytes.",
        "Shorten the scripts, or have a short one download the rest.";
    MORE_PODS_THAN_ADDRESSES = Warning "more-pods-than-addresses",
        "A node may be given more pods than it has addresses for, and those never start.",
        "Lower `kubelet.maxPods`, choose a larger instance type, or set `network.prefixDelegation: true`.";
}
