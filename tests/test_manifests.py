"""The Kubernetes objects that synth makes, on a real API server."""

import json

import pytest

from harness import ROOT, TOOLS, Directory
from harness.bare_cluster import shared_cluster
from harness.programs import run

SPECS = ROOT / "crates/eksmith-core/tests/synth/specs"


def kubectl(*arguments, objects):
    command = [TOOLS / "kubectl", "--kubeconfig", shared_cluster().admin_kubeconfig(), *arguments, "-f", "-"]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    assert run(*command, input=listed).stderr == ""


@pytest.mark.parametrize(("spec", "deployments"), [("new-network", 2), ("existing-network", 0)])
def test_every_object_is_accepted_and_every_pod_is_restricted(spec, deployments, tmp_path):
    Directory(tmp_path).write((SPECS / f"{spec}.yaml").read_text()).synthesize()
    manifest = json.loads((tmp_path / "out/eksmith.manifest.json").read_text())
    objects = [entry["object"] for entry in manifest["kubernetes"]["objects"]]
    assert sum(item["kind"] == "Deployment" for item in objects) == deployments
    # The server warns of a pod template that breaks the namespace's standard.
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "manifests", "labels": labels}}
    kubectl("apply", "--server-side", objects=[namespace])
    for item in objects:
        if "namespace" in item["metadata"]:
            item["metadata"]["namespace"] = "manifests"
    kubectl("apply", "--server-side", "--dry-run=server", "--validate=strict", objects=objects)
