"""The EKS images, each of which appears in EC2 when something first names it."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from moto.ec2.models.amis import Ami

from ..cloud import Region
from ..names import ACCOUNT, Json
from .eks.versions import CREATABLE, minor, patch_version

_AMAZON = "602401143452"


@dataclass(frozen=True)
class Image:
    """One release of one EKS image."""

    id: str
    ami_type: str
    version: str
    release: str
    name: str


def architecture(ami_type: str) -> str:
    """EC2's name for the architecture of one of EKS's image types."""
    return "arm64" if "ARM_64" in ami_type else "x86_64"


def find_image(region: Region, ami_type: str, version: str, release: str | None = None) -> Image | None:
    """A published release, by default the newest."""
    if (
        version not in CREATABLE
        or (ami_type.startswith("AL2_") and minor(version) > 32)
        or ("_2025_" in ami_type and minor(version) < 35)
    ):
        return None
    releases = [_release(ami_type, version, number) for number in range(region.image_release + 1)]
    release = release or releases[-1]
    if release not in releases:
        return None
    name = f"eks-{ami_type.lower()}-{version}-{release}"
    image_id = "ami-0" + hashlib.sha256(f"{region.name}{name}".encode()).hexdigest()[:16]
    if image_id not in region.table(Image):
        region.table(Image)[image_id] = Image(image_id, ami_type, version, release, name)
        windows = ami_type.startswith("WINDOWS")
        devices = {"/dev/sda1": 50} if windows else {"/dev/xvda": 20}
        if ami_type.startswith("BOTTLEROCKET"):
            devices = {"/dev/xvda": 2, "/dev/xvdb": 20}
        _register(region, image_id, name, _AMAZON, architecture(ami_type), devices, windows)
    return region.table(Image)[image_id]


def add_own_image(region: Region, architecture: str, devices: dict[str, int], windows: bool) -> str:
    """Makes an image that belongs to the account."""
    image_id = "ami-0" + secrets.token_hex(8)
    _register(region, image_id, f"custom-{image_id}", ACCOUNT, architecture, devices, windows)
    return image_id


def public_parameter(region: Region, name: str) -> str | None:
    """The value of one of AWS's public image parameters."""
    folder, _, leaf = name.rpartition("/")
    named = _named_by(folder)
    image = named and find_image(region, *named)
    if not image:
        return None
    if leaf == "image_id":
        return image.id
    if image.ami_type.startswith("AL2"):
        return {"release_version": image.release, "image_name": image.name}.get(leaf)
    return image.release if image.ami_type.startswith("BOTTLEROCKET") and leaf == "image_version" else None


def _named_by(folder: str) -> tuple[str, str] | None:
    spelt = {"x86_64": "x86_64", "arm64": "ARM_64"}
    if found := re.fullmatch(r"/aws/service/eks/optimized-ami/([\d.]+)/(.+)/recommended", folder):
        ami_type = {
            "amazon-linux-2023/x86_64/standard": "AL2023_x86_64_STANDARD",
            "amazon-linux-2023/x86_64/nvidia": "AL2023_x86_64_NVIDIA",
            "amazon-linux-2023/x86_64/neuron": "AL2023_x86_64_NEURON",
            "amazon-linux-2023/arm64/standard": "AL2023_ARM_64_STANDARD",
            "amazon-linux-2023/arm64/nvidia": "AL2023_ARM_64_NVIDIA",
            "amazon-linux-2": "AL2_x86_64",
            "amazon-linux-2-gpu": "AL2_x86_64_GPU",
            "amazon-linux-2-arm64": "AL2_ARM_64",
        }.get(found[2])
        return (ami_type, found[1]) if ami_type else None
    bottlerocket = r"/aws/service/bottlerocket/aws-k8s-([\d.]+)((?:-nvidia)?(?:-fips)?)/(x86_64|arm64)/latest"
    if found := re.fullmatch(bottlerocket, folder):
        return f"BOTTLEROCKET_{spelt[found[3]]}{found[2].upper().replace('-', '_')}", found[1]
    windows = r"/aws/service/ami-windows-latest/Windows_Server-(2019|2022|2025)-English-(Core|Full)-EKS_Optimized-(.+)"
    if found := re.fullmatch(windows, folder):
        return f"WINDOWS_{found[2].upper()}_{found[1]}_x86_64", found[3]
    return None


def _release(ami_type: str, version: str, number: int) -> str:
    day = date(2026, 12, 10) + timedelta(weeks=number)
    if ami_type.startswith("BOTTLEROCKET"):
        return f"1.{60 + number}.0-{hashlib.sha256(str(day).encode()).hexdigest()[:8]}"
    if ami_type.startswith("WINDOWS"):
        return f"{version}-{day:%Y.%m.%d}"
    return f"{patch_version(version)}-{day:%Y%m%d}"


class _SizedAmi(Ami):  # type: ignore[misc]
    """moto gives every image one disk of 15 GiB."""

    devices: dict[str, int]

    @property
    def block_device_mappings(self) -> list[Json]:
        disk: dict[str, Any] = {"DeleteOnTermination": True, "VolumeType": "gp3", "Encrypted": False}
        return [{"DeviceName": name, "Ebs": disk | {"VolumeSize": size}} for name, size in self.devices.items()]


def _register(
    region: Region, image_id: str, name: str, owner: str, architecture: str, devices: dict[str, int], windows: bool
) -> None:
    ec2 = region.backend("ec2")
    ami = _SizedAmi(
        ec2,
        image_id,
        name=name,
        owner_id=owner,
        owner_alias="amazon" if owner == _AMAZON else None,
        public=owner == _AMAZON,
        architecture=architecture,
        platform="windows" if windows else None,
        virtualization_type="hvm",
        root_device_type="ebs",
        root_device_name=next(iter(devices)),
        region_name=ec2.describe_availability_zones()[0].name,
    )
    ami.devices = devices
    ec2.amis[image_id] = ami
