"""What moto's EC2 lacks: the refusals that order a deletion, and some catalogues."""

import base64
import fnmatch
import itertools
from dataclasses import dataclass
from functools import cache
from typing import Any

from moto.ec2.models.instance_types import INSTANCE_TYPE_OFFERINGS, INSTANCE_TYPES

from ..cloud import Region, operation, page
from ..errors import AwsError
from ..names import Json


@dataclass
class PlacementGroup:
    """moto has none."""

    name: str
    strategy: str


def subnet(region: Region, subnet_id: str) -> Any:
    """moto's record of a subnet, or None."""
    return next((zone[subnet_id] for zone in region.backend("ec2").subnets.values() if subnet_id in zone), None)


def security_groups(region: Region) -> dict[str, Any]:
    """moto's records of all security groups, by id."""
    return {group.id: group for vpc in region.backend("ec2").groups.values() for group in vpc.values()}


def architectures(instance_type: str) -> list[str]:
    """What an instance type can run: nothing, if there is no such type."""
    return list(INSTANCE_TYPES.get(instance_type, {}).get("ProcessorInfo", {}).get("SupportedArchitectures", []))


def offered_types(region: Region, zone: str) -> frozenset[str]:
    """The instance types in a zone: all of them in the partitions for which moto has no figures."""
    return _offerings(region.name).get(zone) or frozenset(INSTANCE_TYPES)


@cache
def _offerings(region: str) -> dict[str, frozenset[str]]:
    by_zone: dict[str, set[str]] = {}
    for offering in INSTANCE_TYPE_OFFERINGS["availability-zone"].get(region, []):
        by_zone.setdefault(offering["Location"], set()).add(offering["InstanceType"])
    return {zone: frozenset(types) for zone, types in by_zone.items()}


def hold_interfaces(region: Region, subnet_ids: list[str], group_ids: list[str], description: str) -> list[str]:
    """Puts a service's own interface in each subnet, which keeps the subnet and the groups from being deleted."""
    held = []
    for subnet_id in subnet_ids:
        ec2 = region.backend("ec2")
        interface = ec2.create_network_interface(subnet_id, None, group_ids=group_ids, description=description)
        interface.status = "in-use"
        held.append(interface.id)
    return held


def release_interfaces(region: Region, interface_ids: list[str]) -> None:
    """Deletes interfaces that a service or an instance held."""
    for interface_id in interface_ids:
        region.backend("ec2").enis.pop(interface_id, None)


def free_address(region: Region, subnet: Any) -> str:
    """An address for an instance. It names the Node, so one that an earlier instance had comes last."""
    ec2 = region.backend("ec2")
    taken = {interface.private_ip_address for interface in ec2.enis.values() if interface.subnet is subnet}
    earlier = {instance.private_ip for instance in ec2.all_instances() if instance.subnet_id == subnet.id}
    for avoided in (taken | earlier, taken):
        # AWS reserves the first four addresses and the last.
        for address in map(str, itertools.islice(subnet.cidr.hosts(), 3, None)):
            if address not in avoided:
                subnet.del_subnet_ip(address)
                return address
    raise AwsError("InsufficientFreeAddressesInSubnet", f"There are not enough free addresses in subnet '{subnet.id}'.")


def launch_template_version(region: Region, template_id: str | None, name: str | None, version: str) -> Json:
    """One version of a launch template, as DescribeLaunchTemplateVersions gives it."""
    which = {"LaunchTemplateId": template_id} if template_id else {"LaunchTemplateName": name}
    try:
        found = region.call("ec2", "describe_launch_template_versions", Versions=[version], **which)
        return dict(found["LaunchTemplateVersions"][0])
    except (IndexError, KeyError):
        message = f"Could not find launch template version {version} for template {template_id or name}."
        raise AwsError("InvalidLaunchTemplateId.VersionNotFound", message) from None


def _interfaces(region: Region) -> list[Any]:
    return list(region.backend("ec2").enis.values())


def _balancers(region: Region) -> list[Any]:
    return [balancer for service in ("elb", "elbv2") for balancer in region.backend(service).load_balancers.values()]


def _balancer_subnets(region: Region) -> set[str]:
    return {getattr(item, "id", item) for balancer in _balancers(region) for item in balancer.subnets}


@operation("ec2")
def delete_security_group(region: Region, params: Json) -> Json:
    group_id, groups = params.get("GroupId"), security_groups(region)
    if group_id in groups and groups[group_id].name == "default":
        raise AwsError("CannotDelete", f'the specified group: "{group_id}" name: "default" cannot be deleted by a user')
    users = {group.id for interface in _interfaces(region) for group in interface.group_set}
    users.update(used for balancer in _balancers(region) for used in balancer.security_groups)
    for other in groups.values():
        if other.id != group_id:
            users.update(rule.source_group.get("GroupId") for rule in other.ingress_rules + other.egress_rules)
    if group_id in users - {None}:
        raise AwsError("DependencyViolation", f"resource {group_id} has a dependent object")
    return region.call_moto("ec2", "delete_security_group", params)


@operation("ec2")
def delete_subnet(region: Region, params: Json) -> Json:
    subnet_id = params["SubnetId"]
    if subnet_id in {interface.subnet.id for interface in _interfaces(region)} | _balancer_subnets(region):
        raise AwsError("DependencyViolation", f"The subnet '{subnet_id}' has dependencies and cannot be deleted.")
    return region.call_moto("ec2", "delete_subnet", params)


@operation("ec2")
def delete_vpc(region: Region, params: Json) -> Json:
    vpc_id, ec2 = params["VpcId"], region.backend("ec2")
    if (
        any(group.vpc_id == vpc_id and group.name != "default" for group in security_groups(region).values())
        or any(gateway.vpc and gateway.vpc.id == vpc_id for gateway in ec2.internet_gateways.values())
        or any(point.vpc_id == vpc_id and point.state != "deleted" for point in ec2.vpc_end_points.values())
    ):
        raise AwsError("DependencyViolation", f"The vpc '{vpc_id}' has dependencies and cannot be deleted.")
    return region.call_moto("ec2", "delete_vpc", params)


@operation("ec2")
def delete_network_interface(region: Region, params: Json) -> Json:
    interface = region.backend("ec2").enis.get(params["NetworkInterfaceId"])
    if interface and (interface.status == "in-use" or interface.instance):
        raise AwsError("InvalidNetworkInterface.InUse", f"Interface: [{interface.id}] in use.")
    return region.call_moto("ec2", "delete_network_interface", params)


@operation("ec2")
def create_nat_gateway(region: Region, params: Json) -> Json:
    result = region.call_moto("ec2", "create_nat_gateway", params)
    region.backend("ec2").nat_gateways[result["NatGateway"]["NatGatewayId"]]._eni.status = "in-use"
    return result


def _place_endpoint(region: Region, endpoint_id: str) -> None:
    """moto's interfaces for an endpoint have no groups, count as detached, and do not follow its subnets."""
    endpoint = region.backend("ec2").vpc_end_points[endpoint_id]
    if endpoint.vpc_endpoint_type.lower() == "interface":
        release_interfaces(region, endpoint.network_interface_ids)
        subnets, groups = endpoint.subnet_ids or [], endpoint.security_group_ids or []
        endpoint.network_interface_ids = hold_interfaces(
            region, subnets, groups, f"VPC Endpoint Interface {endpoint_id}"
        )


@operation("ec2")
def create_vpc_endpoint(region: Region, params: Json) -> Json:
    result = region.call_moto("ec2", "create_vpc_endpoint", params)
    _place_endpoint(region, result["VpcEndpoint"]["VpcEndpointId"])
    return result


@operation("ec2")
def modify_vpc_endpoint(region: Region, params: Json) -> Json:
    result = region.call_moto("ec2", "modify_vpc_endpoint", params)
    _place_endpoint(region, params["VpcEndpointId"])
    return result


@operation("ec2")
def delete_nat_gateway(region: Region, params: Json) -> Json:
    result = region.call_moto("ec2", "delete_nat_gateway", params)
    ec2 = region.backend("ec2")
    interface_id = ec2.nat_gateways[params["NatGatewayId"]]._eni.id
    for address in ec2.addresses:
        if address.eni and address.eni.id == interface_id:
            ec2.disassociate_address(association_id=address.association_id)
    release_interfaces(region, [interface_id])
    return result


def _check_template_data(data: Json) -> None:
    try:
        user_data = base64.b64decode(data.get("UserData", ""), validate=True)
    except ValueError:
        raise AwsError("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.") from None
    if len(user_data) > 16384:
        raise AwsError("InvalidUserData.Malformed", "User data is limited to 16384 bytes.")
    if any(not specification.get("Tags") for specification in data.get("TagSpecifications", [])):
        raise AwsError("InvalidParameterValue", "Tag specification must have at least one tag")


@operation("ec2")
def create_launch_template(region: Region, params: Json) -> Json:
    _check_template_data(params["LaunchTemplateData"])
    # moto would mix the template's own tags into its data.
    tags = [tag for specification in params.pop("TagSpecifications", []) for tag in specification["Tags"]]
    result = region.call_moto("ec2", "create_launch_template", params)
    if tags:
        region.call("ec2", "create_tags", Resources=[result["LaunchTemplate"]["LaunchTemplateId"]], Tags=tags)
    return result


@operation("ec2")
def describe_launch_templates(region: Region, params: Json) -> Json:
    # moto shows only the tags that a template was made with, and cuts the list short with no token.
    templates = region.backend("ec2").launch_templates.values()
    for template in templates:
        template.tags = template.get_tags()
    whole = {key: value for key, value in params.items() if key != "NextToken"} | {"MaxResults": len(templates) + 1}
    found = region.call_moto("ec2", "describe_launch_templates", whole)["LaunchTemplates"]
    return page(found, "LaunchTemplates", params, size=params.get("MaxResults", 200))


@operation("ec2")
def create_launch_template_version(region: Region, params: Json) -> Json:
    _check_template_data(params["LaunchTemplateData"])
    return region.call_moto("ec2", "create_launch_template_version", params)


@operation("ec2")
def describe_images(region: Region, params: Json) -> Json:
    if missing := [image for image in params.get("ImageIds", []) if image not in region.backend("ec2").amis]:
        raise AwsError("InvalidAMIID.NotFound", f"The image id '[{', '.join(missing)}]' does not exist")
    return region.call_moto("ec2", "describe_images", params)


@operation("ec2")
def describe_instance_type_offerings(region: Region, params: Json) -> Json:
    kind = params.get("LocationType", "region")
    places: dict[str, frozenset[str]] = {}
    for zone in region.backend("ec2").describe_availability_zones():
        place = {"availability-zone": zone.name, "availability-zone-id": zone.zone_id}.get(kind, region.name)
        places[place] = places.get(place, frozenset()) | offered_types(region, zone.name)
    filters = {item["Name"]: item["Values"] for item in params.get("Filters", [])}

    def chosen(names: Any, filter_name: str) -> list[str]:
        return sorted({name for wanted in filters.get(filter_name, ["*"]) for name in fnmatch.filter(names, wanted)})

    offerings = [
        {"InstanceType": instance_type, "LocationType": kind, "Location": place}
        for place in chosen(places, "location")
        for instance_type in chosen(places[place], "instance-type")
    ]
    return page(offerings, "InstanceTypeOfferings", params, size=params.get("MaxResults", 1000))


@operation("ec2")
def create_placement_group(region: Region, params: Json) -> Json:
    group = PlacementGroup(params["GroupName"], params.get("Strategy", "cluster"))
    region.table(PlacementGroup)[group.name] = group
    return {}


@operation("ec2")
def describe_placement_groups(region: Region, params: Json) -> Json:
    by_filter = [name for item in params.get("Filters", []) if item["Name"] == "group-name" for name in item["Values"]]
    wanted = params.get("GroupNames", []) + by_filter
    groups = [group for name, group in region.table(PlacementGroup).items() if not wanted or name in wanted]
    return {"PlacementGroups": [{"GroupName": g.name, "Strategy": g.strategy, "State": "available"} for g in groups]}


@operation("ec2")
def get_ebs_default_kms_key_id(region: Region, _: Json) -> Json:
    return {"KmsKeyId": region.default_ebs_key}


@operation("ec2")
def modify_ebs_default_kms_key_id(region: Region, params: Json) -> Json:
    region.default_ebs_key = region.call("kms", "describe_key", KeyId=params["KmsKeyId"])["KeyMetadata"]["Arn"]
    return {"KmsKeyId": region.default_ebs_key}


@operation("ec2")
def reset_ebs_default_kms_key_id(region: Region, _: Json) -> Json:
    region.default_ebs_key = "alias/aws/ebs"
    return {"KmsKeyId": region.default_ebs_key}
