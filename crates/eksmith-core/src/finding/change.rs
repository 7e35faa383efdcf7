//! What the planner finds when it holds a spec against a live cluster.

codes! {
    FIXED_AT_CREATION = Error "fixed-at-creation",
        "The edit would replace or delete the control plane or a part of its network.",
        "Put the old value back, or make a new cluster under another name and move the workloads.";
    REPLACEMENT_NAME_CLASH = Error "replacement-name-clash",
        "AWS can make this change only by a replacement, which would need a name that the old resource still has.",
        "Give the role a new name in the same edit, or remove it in one apply and add it back in the next.";
    DOWNGRADE = Error "downgrade",
        "The control plane or a managed group already runs a newer version than the spec asks for.",
        "Write the version that it runs. EKS upgrades a control plane by itself when its support ends.";
    HELD_GROUP_CANNOT_BE_MADE = Error "held-group-cannot-be-made",
        "EKS makes a managed group on its own images only at the control plane's version.",
        "Remove the group's `version`, or use `type: selfManaged`, which can start at an older one.";
    OWN_IMAGE_STAYS = Warning "own-image-stays",
        "An upgrade cannot move a group that boots an image of your own.",
        "Build an image for the new version and change `ami` or the launch template, now or in a later apply.";
    NO_EKS_IMAGE = Error "no-eks-image",
        "AWS publishes no image for the group's OS, architecture and variant at a version that the plan needs.",
        "Choose another `os` or `variant` first, or give an `ami` of your own.";
    NO_ADDON_VERSION = Error "no-addon-version",
        "EKS offers no version of the add-on for a Kubernetes version that the plan needs.",
        "Check the add-on's name, or remove it until it supports that version.";
    ADDON_WAITS_FOR_NODES = Warning "addon-waits-for-nodes",
        "No node could run the add-on's pods, and EKS would wait for them until it timed out.",
        "Give one Linux group a node and no taint, or the add-on tolerations. The next apply then installs it.";
    AGENT_STAYS = Warning "agent-stays",
        "The spec no longer needs the Pod Identity agent, but associations that others made do.",
        "List `eks-pod-identity-agent` under `addons` to keep it for good. Otherwise it goes once they have.";
    STARTS_SMALLER = Warning "starts-smaller",
        "A new group starts with fewer nodes than a group that the same edit removes.",
        "If it takes that group's place, give it `renamedFrom`, and it starts at that group's size.";
    ZONES_UNUSABLE = Error "zones-unusable",
        "The region lacks the zones asked for, or EKS does not run in one of them.",
        "Name other zones, or give a smaller count.";
    NO_SUBNET_IN_ZONES = Error "no-subnet-in-zones",
        "The network has no subnet of the kind, or in a zone, that a group or profile asks for.",
        "List zones that the subnets are in, or give subnet ids.";
    LOCK_OUT = Error "lock-out",
        "The edit would take away the caller's admin access, or leave the cluster with no admin.",
        "Keep the principal in `access.admins`, have another admin apply the edit, or pass `--allow-lock-out`.";
    KUBERNETES_OUT_OF_REACH = Error "kubernetes-out-of-reach",
        "The new cluster needs Kubernetes objects, and this run could not put them there.",
        "Make the caller an admin and give it a way to the endpoint, or add the feature in a later apply from inside the VPC.";
    KUBERNETES_OBJECTS_UNCHECKED = Skipped "kubernetes-objects-unchecked",
        "The Kubernetes API could not be read, so eksmith's objects there were not compared with the spec.",
        "Run from where the endpoint can be reached, as an admin of the cluster.";
    CONTROL_PLANE_LOST = Error "control-plane-lost",
        "The control plane was deleted by hand, or a destroy stopped half way.",
        "Run `eksmith destroy` to clear away what is left, and then apply.";
    ONLY_NOT_POSSIBLE = Error "only-not-possible",
        "`--only` names no group of the spec, or the control plane has to be made or upgraded first.",
        "Name a group of the spec, or apply without `--only`.";
    STACK_BUSY = Warning "stack-busy",
        "CloudFormation is still working on one of the cluster's stacks, so the plan may change.",
        "`apply` and `destroy` wait for it and plan again.";
    DELETION_PROTECTED = Error "deletion-protected",
        "The cluster has deletion protection.",
        "Set `controlPlane.deletionProtection: false` and apply, then destroy.";
    OTHER_OWNERS_ATTACHED = Error "other-owners-attached",
        "Other specs have node groups attached to this cluster.",
        "Destroy each of them first, with its own file.";
}
