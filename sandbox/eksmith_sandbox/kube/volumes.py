"""Stands in for the EBS CSI driver, and for the kubelets' part in mounting its volumes.

Kubernetes' own controllers do the rest. The scheduler picks a node for a claim, the binder binds it, and the
attach-detach controller makes and deletes VolumeAttachments and keeps each node's `volumesAttached`.
"""

import logging
import threading
import time
from collections import defaultdict
from functools import partial
from http.client import HTTPException

from .api import Api, ApiError, Json, Watch, has_finished

DRIVER = "ebs.csi.aws.com"
ZONE_LABEL = f"topology.{DRIVER}/zone"
STORAGE = "/apis/storage.k8s.io/v1"

_ATTACHMENTS = f"{STORAGE}/volumeattachments"
_VOLUMES = "/api/v1/persistentvolumes"
_CLAIMS = "/api/v1/persistentvolumeclaims"
_NODES = "/api/v1/nodes"
_PODS = "/api/v1/pods"
_RACES = (404, 409)


def _claims_of(pod: Json) -> list[str]:
    claims = (volume.get("persistentVolumeClaim") for volume in pod["spec"].get("volumes", []))
    return [f"{pod['metadata']['namespace']}/{claim['claimName']}" for claim in claims if claim]


class EbsDriver:
    """It does nothing until a pod has a claim.

    Once a pod is gone, its volume takes `detach_seconds` to leave the node: half to be unmounted, after which the
    Node no longer lists it, and half to be detached, after which the VolumeAttachment is gone too.
    """

    def __init__(self, api: Api) -> None:
        self.detach_seconds = 0.0
        # The `node`, `instance_id` and `volume` of each attachment that was there when its instance ended.
        self.ended_attached: list[Json] = []
        self._api = api
        self._lock = threading.Lock()
        self._changed = threading.Event()
        self._thread: threading.Thread | None = None
        self._is_stopped = False
        self._objects: dict[str, dict[str, Json]] = defaultdict(dict)
        self._ended_nodes: set[str] = set()
        self._waiting_since: dict[tuple[str, ...], float] = {}
        self._waits: set[tuple[str, ...]] = set()

    def notice(self, pod: Json) -> None:
        """Starts the driver if this pod needs it."""
        if self._thread is None and _claims_of(pod):
            self._thread = threading.Thread(target=self._serve, daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._is_stopped = True
        self._changed.set()
        if self._thread:
            self._thread.join()

    def are_mounted(self, pod: Json) -> bool:
        """Whether a pod that has a node has all its volumes there."""
        status = self._objects[_NODES].get(pod["spec"]["nodeName"], {}).get("status", {})
        usable = {volume["name"] for volume in status.get("volumesAttached", [])} & set(status.get("volumesInUse", []))
        return all(map(self._volume_of, _claims_of(pod))) and self._ebs_volumes(pod) <= usable

    def instance_ended(self, name: str) -> None:
        """Records what is still attached, and frees it. The real controller would wait six minutes to do so."""
        if self._thread is None:
            return
        attached = [item["spec"] for item in self._api.items(_ATTACHMENTS) if item["spec"]["nodeName"] == name]
        with self._lock:
            node = self._api.call("PATCH", f"{_NODES}/{name}/status", {"status": {"volumesInUse": None}}, (404,))
            if node:
                self._ended_nodes.add(node["metadata"]["uid"])
                where = {"node": name, "instance_id": node["spec"]["providerID"].rpartition("/")[2]}
                self.ended_attached += [where | {"volume": a["source"]["persistentVolumeName"]} for a in attached]

    def _serve(self) -> None:
        paths = (_NODES, _VOLUMES, _CLAIMS, _ATTACHMENTS, _PODS)
        watches = [Watch(self._api, path, partial(self._remember, path)) for path in paths]
        while not self._is_stopped:
            self._changed.clear()
            try:
                with self._lock:
                    self._reconcile()
            except (ApiError, OSError, HTTPException):
                logging.getLogger(__name__).exception("the simulated EBS driver's request failed")
            self._changed.wait(0.05 if self._waiting_since else None)
        for watch in watches:
            watch.stop()

    def _remember(self, path: str, item: Json, exists: bool) -> None:
        key = "/".join(item["metadata"][part] for part in ("namespace", "name") if part in item["metadata"])
        if exists:
            self._objects[path][key] = item
        else:
            self._objects[path].pop(key, None)
        self._changed.set()

    def _all(self, path: str) -> list[Json]:
        return list(self._objects[path].values())

    def _volume_of(self, claim: str) -> Json | None:
        return self._objects[_VOLUMES].get(self._objects[_CLAIMS].get(claim, {}).get("spec", {}).get("volumeName"))

    def _ebs_volumes(self, pod: Json) -> set[str]:
        """By the names that a Node's status has for them."""
        sources = [volume["spec"].get("csi", {}) for volume in filter(None, map(self._volume_of, _claims_of(pod)))]
        return {f"kubernetes.io/csi/{DRIVER}^{csi['volumeHandle']}" for csi in sources if csi.get("driver") == DRIVER}

    def _reconcile(self) -> None:
        self._waits = set()
        for claim in self._all(_CLAIMS):
            self._provision(claim)
        for volume in self._all(_VOLUMES):
            self._reclaim(volume)
        for attachment in self._all(_ATTACHMENTS):
            self._attach_or_detach(attachment)
        wanted: dict[str, set[str]] = defaultdict(set)
        for pod in self._all(_PODS):
            if not has_finished(pod):
                wanted[pod["spec"].get("nodeName")] |= self._ebs_volumes(pod)
        for node in self._all(_NODES):
            if node["metadata"]["uid"] not in self._ended_nodes:
                self._report_use(node, wanted[node["metadata"]["name"]])
        self._waiting_since = {key: since for key, since in self._waiting_since.items() if key in self._waits}

    def _has_waited(self, *key: str) -> bool:
        self._waits.add(key)
        since = self._waiting_since.setdefault(key, time.monotonic())
        return time.monotonic() - since >= self.detach_seconds / 2

    def _provision(self, claim: Json) -> None:
        metadata, spec = claim["metadata"], claim["spec"]
        notes, name = metadata.get("annotations", {}), f"pvc-{metadata['uid']}"
        node = self._objects[_NODES].get(notes.get("volume.kubernetes.io/selected-node"))
        is_ours = notes.get("volume.kubernetes.io/storage-provisioner") == DRIVER
        if not (is_ours and node) or "volumeName" in spec or name in self._objects[_VOLUMES]:
            return
        zone = {"key": ZONE_LABEL, "operator": "In", "values": [node["metadata"]["labels"][ZONE_LABEL]]}
        storage_class = self._api.call("GET", f"{STORAGE}/storageclasses/{spec['storageClassName']}")
        volume = {
            **{key: spec[key] for key in ("accessModes", "storageClassName", "volumeMode")},
            "capacity": spec["resources"]["requests"],
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "csi": {"driver": DRIVER, "volumeHandle": f"vol-{metadata['uid'].replace('-', '')[:17]}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
            "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
        }
        made = {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": DRIVER}}
        self._api.call("POST", _VOLUMES, {"metadata": made, "spec": volume}, _RACES)

    def _reclaim(self, volume: Json) -> None:
        metadata, spec = volume["metadata"], volume["spec"]
        is_spent = (volume["status"].get("phase"), spec["persistentVolumeReclaimPolicy"]) == ("Released", "Delete")
        if is_spent and spec.get("csi", {}).get("driver") == DRIVER and "deletionTimestamp" not in metadata:
            self._api.call("DELETE", f"{_VOLUMES}/{metadata['name']}", tolerate=_RACES)

    def _attach_or_detach(self, attachment: Json) -> None:
        metadata = attachment["metadata"]
        path, same = f"{_ATTACHMENTS}/{metadata['name']}", {"resourceVersion": metadata["resourceVersion"]}
        if attachment["spec"]["attacher"] != DRIVER:
            return
        if "deletionTimestamp" in metadata:
            if self._has_waited(metadata["uid"]):
                self._api.call("PATCH", path, {"metadata": same | {"finalizers": None}}, _RACES)
        elif "finalizers" not in metadata:
            held = {"finalizers": [f"external-attacher/{DRIVER.replace('.', '-')}"]}
            self._api.call("PATCH", path, {"metadata": same | held}, _RACES)
        elif not attachment["status"]["attached"]:
            self._api.call("PATCH", f"{path}/status", {"metadata": same, "status": {"attached": True}}, _RACES)

    def _report_use(self, node: Json, wanted: set[str]) -> None:
        name, listed = node["metadata"]["name"], set(node["status"].get("volumesInUse", []))
        in_use = wanted | {volume for volume in listed - wanted if not self._has_waited(name, volume)}
        if in_use != listed:
            self._api.call("PATCH", f"{_NODES}/{name}/status", {"status": {"volumesInUse": sorted(in_use)}}, _RACES)
