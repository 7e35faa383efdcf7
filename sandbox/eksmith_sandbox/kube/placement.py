"""The scheduler's rules for where a pod may run: cordons, taints, selectors and node affinity."""

from .api import Json, is_ready

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def fits(pod: Json, node: Json) -> bool:
    spec = pod["spec"]
    taints = node["spec"].get("taints", []) + ([CORDON] if node["spec"].get("unschedulable") else [])
    affinity = spec.get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [{}])
    return (
        is_ready(node)
        and spec.get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()
        and any(_meets(node, term) for term in terms)
        and all(
            taint["effect"] == "PreferNoSchedule"
            or any(_tolerates(toleration, taint) for toleration in spec.get("tolerations", []))
            for taint in taints
        )
    )


def _tolerates(toleration: Json, taint: Json) -> bool:
    return (
        toleration.get("key", taint["key"]) == taint["key"]
        and toleration.get("effect", taint["effect"]) == taint["effect"]
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def _meets(node: Json, term: Json) -> bool:
    facts = node["metadata"]["labels"] | {"metadata.name": node["metadata"]["name"]}
    for requirement in term.get("matchExpressions", []) + term.get("matchFields", []):
        value = facts.get(requirement["key"])
        listed = value in requirement.get("values", [])
        outcomes = {"In": listed, "NotIn": not listed, "Exists": value is not None, "DoesNotExist": value is None}
        if not outcomes.get(requirement["operator"]):
            return False
    return True
