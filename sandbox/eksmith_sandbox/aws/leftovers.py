"""Everything that exists in a region, but for what every account starts with."""

from collections.abc import Iterable

from ..cloud import Region
from . import ec2
from .autoscaling.group import Group
from .cloudformation.stack import Stack
from .eks.state import Cluster
from .functions import Function
from .ssm import Parameter


def list_leftovers(region: Region, with_iam: bool) -> list[str]:
    """`kind name` for each thing, sorted."""
    kinds = _in_ec2(region) | {
        "stack": (stack.name for stack in region.table(Stack).values() if stack.status != "DELETE_COMPLETE"),
        "cluster": region.table(Cluster),
        "auto-scaling-group": region.table(Group),
        "function": region.table(Function),
        "parameter": region.table(Parameter),
        "log-group": region.backend("logs").groups,
        "queue": region.backend("sqs").queues,
        "event-rule": region.backend("events").event_buses["default"].rules,
        "bucket": (name for name, bucket in region.backend("s3").buckets.items() if bucket.region_name == region.name),
        "load-balancer": [*region.backend("elb").load_balancers, *region.backend("elbv2").load_balancers],
        "target-group": region.backend("elbv2").target_groups,
    }
    for cluster in region.table(Cluster).values():
        parts: dict[str, Iterable[str]] = {
            "node-group": cluster.nodegroups,
            "add-on": cluster.addons,
            "access-entry": cluster.entries,
            "fargate-profile": cluster.fargate_profiles,
            "pod-identity": cluster.associations,
        }
        for kind, names in parts.items():
            kinds[kind] = [*kinds.get(kind, []), *(f"{cluster.name}/{name}" for name in names)]
    if with_iam:
        kinds |= _in_iam(region)
    return sorted(f"{kind} {name}" for kind, names in kinds.items() for name in names)


def _in_ec2(region: Region) -> dict[str, Iterable[str]]:
    backend = region.backend("ec2")
    default_vpcs = {vpc.id for vpc in backend.vpcs.values() if vpc.is_default}
    return {
        "vpc": set(backend.vpcs) - default_vpcs,
        "subnet": (s.id for zone in backend.subnets.values() for s in zone.values() if not s.default_for_az),
        "security-group": (group.id for group in ec2.security_groups(region).values() if group.name != "default"),
        "route-table": (table.id for table in backend.route_tables.values() if not table.main_association_id),
        "internet-gateway": (
            gateway.id
            for gateway in backend.internet_gateways.values()
            if not (gateway.vpc and gateway.vpc.id in default_vpcs)
        ),
        "egress-only-gateway": backend.egress_only_internet_gateways,
        "nat-gateway": (gateway.id for gateway in backend.nat_gateways.values() if gateway.state != "deleted"),
        "vpc-endpoint": (point.id for point in backend.vpc_end_points.values() if point.state != "deleted"),
        "address": (address.public_ip for address in backend.addresses),
        "network-interface": backend.enis,
        "instance": (instance.id for instance in backend.all_instances() if instance.state != "terminated"),
        "volume": backend.volumes,
        "launch-template": (template.name for template in backend.launch_templates.values()),
        "key-pair": backend.key_pairs,
    }


def _in_iam(region: Region) -> dict[str, Iterable[str]]:
    iam = region.backend("iam")
    callers = region.cloud.callers.values()
    people = {caller.principal_arn(region.partition) for caller in callers if caller.origin != "function"}
    return {
        "role": (r.name for r in iam.roles.values() if r.arn not in people and "/aws-service-role/" not in r.path),
        "instance-profile": (profile.name for profile in iam.instance_profiles.values()),
        "policy": (arn for arn in iam.managed_policies if ":iam::aws:" not in arn),
        "oidc-provider": iam.open_id_providers,
    }
