"""The Kubernetes versions, as AWS had published them at the start of 2027."""

from datetime import UTC, datetime

from ...cloud import Region, operation, page
from ...errors import AwsError
from ...names import Json

# Support, then the dates of release, end of standard support and end of extended support.
_VERSIONS = {
    "1.37": ("STANDARD_SUPPORT", "2026-10-01", "2027-12-01", "2028-12-01"),
    "1.36": ("STANDARD_SUPPORT", "2026-06-02", "2027-08-02", "2028-08-02"),
    "1.35": ("STANDARD_SUPPORT", "2026-01-27", "2027-03-27", "2028-03-27"),
    "1.34": ("EXTENDED_SUPPORT", "2025-10-02", "2026-12-02", "2027-12-02"),
    "1.33": ("EXTENDED_SUPPORT", "2025-05-29", "2026-07-29", "2027-07-29"),
    "1.32": ("EXTENDED_SUPPORT", "2025-01-23", "2026-03-23", "2027-03-23"),
    "1.31": ("UNSUPPORTED", "2024-09-26", "2025-11-26", "2026-11-26"),
}
CREATABLE = sorted(version for version, (support, *_) in _VERSIONS.items() if support != "UNSUPPORTED")
DEFAULT = "1.37"


def minor(version: str) -> int:
    """36 for 1.36."""
    return int(version.split(".")[1])


def patch_version(version: str) -> str:
    """The release of a version that EKS runs."""
    return f"{version}.{40 - minor(version)}"


def in_extended_support(version: str) -> bool:
    """Whether standard support has ended."""
    return _VERSIONS[version][0] == "EXTENDED_SUPPORT"


@operation("eks")
def describe_cluster_versions(_: Region, params: Json) -> Json:
    selectors = [name for name in ("defaultOnly", "clusterVersions", "includeAll", "versionStatus") if params.get(name)]
    if len(selectors) > 1:
        raise AwsError("InvalidParameterException", f"Only one of {', '.join(selectors)} is accepted at a time.")
    wanted = params.get("clusterVersions") or (CREATABLE if not selectors else list(_VERSIONS))
    found = []
    for version, (support, *dates) in _VERSIONS.items():
        if (
            version in ([DEFAULT] if params.get("defaultOnly") else wanted)
            and params.get("versionStatus", support) == support
        ):
            released, standard_end, extended_end = (datetime.fromisoformat(day).replace(tzinfo=UTC) for day in dates)
            found.append(
                {
                    "clusterVersion": version,
                    "clusterType": "eks",
                    "defaultPlatformVersion": "eks.1",
                    "defaultVersion": version == DEFAULT,
                    "releaseDate": released,
                    "endOfStandardSupportDate": standard_end,
                    "endOfExtendedSupportDate": extended_end,
                    "versionStatus": support,
                    "kubernetesPatchVersion": patch_version(version),
                }
            )
    return page(found, "clusterVersions", params, size=params.get("maxResults", 100), token="nextToken")
