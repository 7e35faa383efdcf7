"""CloudFormation, and the resource types that need no cluster."""

import io
import json
import sys
import zipfile

import pytest
from handmade import Stack, att, eventually, network, ref, refused, resource, role


def whole_network(region):
    ipv6 = {"Fn::Select": [0, {"Fn::Cidr": [{"Fn::Select": [0, att("Vpc", "Ipv6CidrBlocks")]}, 4, 64]}]}
    https = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": "443"}
    return network(region) | {
        "Block6": resource("EC2::VPCCidrBlock", VpcId=ref("Vpc"), AmazonProvidedIpv6CidrBlock=True),
        "Block4": resource("EC2::VPCCidrBlock", VpcId=ref("Vpc"), CidrBlock="100.64.0.0/16"),
        "Pods": resource(
            "EC2::Subnet",
            ["Block6", "Block4"],
            VpcId=ref("Vpc"),
            CidrBlock="100.64.0.0/20",
            Ipv6CidrBlock=ipv6,
            AssignIpv6AddressOnCreation=True,
            MapPublicIpOnLaunch=True,
        ),
        "Gateway": resource("EC2::InternetGateway"),
        "Attachment": resource("EC2::VPCGatewayAttachment", VpcId=ref("Vpc"), InternetGatewayId=ref("Gateway")),
        "Egress": resource("EC2::EgressOnlyInternetGateway", VpcId=ref("Vpc")),
        "Address": resource("EC2::EIP", Domain="vpc"),
        "Nat": resource("EC2::NatGateway", SubnetId=ref("SubnetA"), AllocationId=att("Address", "AllocationId")),
        "Table": resource("EC2::RouteTable", VpcId=ref("Vpc")),
        "Route4": resource(
            "EC2::Route", RouteTableId=ref("Table"), DestinationCidrBlock="0.0.0.0/0", NatGatewayId=ref("Nat")
        ),
        "Route6": resource(
            "EC2::Route",
            RouteTableId=ref("Table"),
            DestinationIpv6CidrBlock="::/0",
            EgressOnlyInternetGatewayId=ref("Egress"),
        ),
        "Association": resource("EC2::SubnetRouteTableAssociation", SubnetId=ref("SubnetB"), RouteTableId=ref("Table")),
        "Group": resource(
            "EC2::SecurityGroup",
            GroupDescription="endpoints",
            VpcId=ref("Vpc"),
            SecurityGroupIngress=[https | {"CidrIp": "10.0.0.0/16"}, https | {"CidrIpv6": "::/0"}],
        ),
        "Other": resource("EC2::SecurityGroup", GroupDescription="other", VpcId=ref("Vpc")),
        "In": resource("EC2::SecurityGroupIngress", GroupId=ref("Group"), SourceSecurityGroupId=ref("Other"), **https),
        "Out": resource(
            "EC2::SecurityGroupEgress", GroupId=ref("Other"), DestinationSecurityGroupId=ref("Group"), **https
        ),
        "S3": resource(
            "EC2::VPCEndpoint", VpcId=ref("Vpc"), ServiceName=f"com.amazonaws.{region}.s3", RouteTableIds=[ref("Table")]
        ),
        "Sts": resource(
            "EC2::VPCEndpoint",
            VpcId=ref("Vpc"),
            ServiceName=f"com.amazonaws.{region}.eks-auth",
            VpcEndpointType="Interface",
            SubnetIds=[ref("SubnetA")],
            SecurityGroupIds=[ref("Group")],
            PrivateDnsEnabled=True,
        ),
        "Key": resource("EC2::KeyPair", KeyName="key"),
        "Role": role("ec2", "AmazonEKSWorkerNodePolicy"),
        "Policy": resource(
            "IAM::ManagedPolicy",
            Roles=[ref("Role")],
            PolicyDocument={
                "Version": "2012-10-17",
                "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}],
            },
        ),
        "Oidc": resource("IAM::OIDCProvider", Url="https://oidc.example.com/id/1", ClientIdList=["sts.amazonaws.com"]),
        "Logs": resource("Logs::LogGroup", RetentionInDays=90),
    }


@pytest.mark.parametrize("region", ["us-west-2", "cn-north-1", "us-gov-west-1"])
def test_a_whole_network_changes_and_goes_without_a_trace(sandbox, region):
    stack = Stack(sandbox, "net", whole_network(region), {"Table": ref("Table"), "Role": att("Role", "Arn")}, region)
    stack.reaches("CREATE_COMPLETE")
    assert stack["Role"].split(":")[1] == stack.id.split(":")[1]

    route = stack.resources["Route4"]
    route["Properties"]["GatewayId"], route["DependsOn"] = ref("Gateway"), ["Attachment"]
    del route["Properties"]["NatGatewayId"], stack.resources["Nat"], stack.resources["Address"]
    stack.resources["Sts"]["Properties"]["SubnetIds"].append(ref("SubnetB"))
    stack.resources["Policy"]["Properties"]["PolicyDocument"]["Statement"][0]["Action"] = "sqs:*"
    for name in ("Vpc", "Role", "Oidc", "Logs", "Group", "Egress"):
        stack.resources[name]["Properties"]["Tags"] = [{"Key": "new", "Value": "tag"}]
    stack.update().reaches("UPDATE_COMPLETE")
    assert not stack.failures()
    (table,) = sandbox.client("ec2", region).describe_route_tables(RouteTableIds=[stack["Table"]])["RouteTables"]
    assert any(route.get("GatewayId", "").startswith("igw-") for route in table["Routes"])

    stack.delete()
    assert sandbox.leftovers(region) == []


def test_change_sets_predict_replacement_from_the_schemas(sandbox):
    stack = Stack(sandbox, "predict", network()).reaches("CREATE_COMPLETE")
    assert "didn't contain changes" in stack.propose()["StatusReason"]
    stack.outputs["Vpc"] = ref("Vpc")
    assert (stack.propose()["Status"], stack.propose()["Changes"]) == ("CREATE_COMPLETE", [])

    def replacements():
        changes = [change["ResourceChange"] for change in stack.propose()["Changes"]]
        return {change["LogicalResourceId"]: change["Replacement"] for change in changes}

    stack.resources["Vpc"]["Properties"]["EnableDnsHostnames"] = False
    assert replacements() == {"Vpc": "False"}
    stack.resources["Vpc"]["Properties"]["CidrBlock"] = "10.0.0.0/17"
    assert replacements() == {"Vpc": "True", "SubnetA": "True", "SubnetB": "True"}
    stack.update().reaches("UPDATE_COMPLETE").delete()
    assert sandbox.leftovers() == []


def test_failures_roll_back(sandbox):
    stack = Stack(sandbox, "bad", network() | {"Logs": resource("Logs::LogGroup", ["SubnetA"], RetentionInDays=2)})
    assert "Properties validation failed" in stack.reaches("ROLLBACK_COMPLETE").failures()
    assert "can not be updated" in refused(stack.propose)
    stack.delete()

    stack = Stack(sandbox, "stuck", network()).reaches("CREATE_COMPLETE")
    stack.resources["Vpc"]["Properties"]["EnableDnsHostnames"] = False
    sandbox.fail_resource(logical_id="Vpc", action="update", times=2)
    stack.update().reaches("UPDATE_ROLLBACK_FAILED")
    stack.api.continue_update_rollback(StackName="stuck")
    stack.reaches("UPDATE_ROLLBACK_COMPLETE").delete()
    assert sandbox.leftovers() == []


def test_a_stray_interface_blocks_deletion(sandbox):
    stack = Stack(sandbox, "blocked", network(), {"Subnet": ref("SubnetA")}).reaches("CREATE_COMPLETE")
    ec2 = sandbox.client("ec2")
    interface = ec2.create_network_interface(SubnetId=stack["Subnet"])["NetworkInterface"]["NetworkInterfaceId"]
    sandbox.set_time_scale(0, timeouts=0.001)
    assert "has dependencies" in stack.delete("DELETE_FAILED").failures()
    sandbox.set_time_scale(0)
    ec2.delete_network_interface(NetworkInterfaceId=interface)
    stack.delete()


def test_bad_templates_are_refused_at_once(sandbox):
    def create(**template):
        return refused(sandbox.client("cloudformation").create_stack, StackName="no", TemplateBody=json.dumps(template))

    assert "51200" in create(Resources=network(), Metadata={"Padding": "x" * 51_200})
    assert "Unresolved resource dependencies [Vpc]" in create(Resources={"A": network()["SubnetA"]})
    assert "CAPABILITY_IAM" in create(Resources={"Role": role("ec2")})
    assert "must have values" in create(Resources=network(), Parameters={"Size": {"Type": "Number"}})


BOOTSTRAP = f"""#!{sys.executable}
import json, os, urllib.request, boto3
api = "http://" + os.environ["AWS_LAMBDA_RUNTIME_API"] + "/2018-06-01/runtime/invocation/"
reply = urllib.request.urlopen(api + "next")
detail = json.load(reply)["detail"]
names = {{key: detail[key] for key in ("AutoScalingGroupName", "LifecycleHookName", "LifecycleActionToken")}}
boto3.client("autoscaling").complete_lifecycle_action(LifecycleActionResult="CONTINUE", **names)
urllib.request.urlopen(api + reply.headers["lambda-runtime-aws-request-id"] + "/response", b"null")
"""


def test_a_hook_holds_an_instance_until_the_function_answers(sandbox):
    statement = {"Effect": "Allow", "Principal": {"Service": "events.amazonaws.com"}, "Resource": "*"}
    policy = {"Version": "2012-10-17", "Statement": [statement | {"Action": "sqs:SendMessage"}]}
    objects = {"Fn::Sub": "${Bucket.Arn}/*"}
    in_clear = {"Bool": {"aws:SecureTransport": "false"}}
    deny = {"Effect": "Deny", "Principal": "*", "Action": "s3:*", "Resource": objects, "Condition": in_clear}
    storage = {
        "Bucket": resource("S3::Bucket", PublicAccessBlockConfiguration={"BlockPublicAcls": True}),
        "Policy": resource("S3::BucketPolicy", Bucket=ref("Bucket"), PolicyDocument=policy | {"Statement": [deny]}),
    }
    bucket = Stack(sandbox, "Code", storage, {"Name": ref("Bucket")}).reaches("CREATE_COMPLETE")
    package, entry = io.BytesIO(), zipfile.ZipInfo("bootstrap")
    entry.external_attr = 0o755 << 16
    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr(entry, BOOTSTRAP)
    sandbox.client("s3").put_object(Bucket=bucket["Name"], Key="a/code.zip", Body=package.getvalue())

    hook = {"LifecycleHookName": "drain", "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"}
    resources = network() | {
        "Role": role("lambda"),
        "Function": resource(
            "Lambda::Function",
            Role=att("Role", "Arn"),
            Runtime="provided.al2023",
            Handler="bootstrap",
            Timeout=100,
            Code={"S3Bucket": bucket["Name"], "S3Key": "a/code.zip"},
        ),
        "Queue": resource("SQS::Queue", MessageRetentionPeriod=300, SqsManagedSseEnabled=True),
        "QueuePolicy": resource("SQS::QueuePolicy", Queues=[ref("Queue")], PolicyDocument=policy),
        "Rule": resource(
            "Events::Rule",
            EventPattern={"source": ["aws.autoscaling"], "detail": {"LifecycleHookName": ["drain"]}},
            Targets=[{"Id": "f", "Arn": att("Function", "Arn")}, {"Id": "q", "Arn": att("Queue", "Arn")}],
        ),
        "Permission": resource(
            "Lambda::Permission",
            FunctionName=ref("Function"),
            Action="lambda:InvokeFunction",
            Principal="events.amazonaws.com",
            SourceArn=att("Rule", "Arn"),
        ),
        "Template": resource(
            "EC2::LaunchTemplate", LaunchTemplateData={"ImageId": sandbox.add_image(), "InstanceType": "t3.small"}
        ),
        "Group": resource(
            "AutoScaling::AutoScalingGroup",
            ["Permission", "QueuePolicy"],
            MinSize=0,
            MaxSize=1,
            DesiredCapacity=1,
            VPCZoneIdentifier=[ref("SubnetA")],
            LaunchTemplate={"LaunchTemplateId": ref("Template"), "Version": att("Template", "LatestVersionNumber")},
            LifecycleHookSpecificationList=[hook],
        ),
    }
    stack = Stack(sandbox, "hooked", resources, {"Group": ref("Group"), "Queue": ref("Queue")}).reaches(
        "CREATE_COMPLETE"
    )
    sandbox.reset_calls()
    sandbox.client("autoscaling").set_desired_capacity(AutoScalingGroupName=stack["Group"], DesiredCapacity=0)
    eventually(lambda: not [item for item in sandbox.leftovers() if item.startswith("instance ")])
    (call,) = sandbox.calls()
    assert (call.operation, call.error) == ("CompleteLifecycleAction", None)
    assert "assumed-role/hooked-Role-" in call.caller
    (message,) = sandbox.client("sqs").receive_message(QueueUrl=stack["Queue"])["Messages"]
    assert json.loads(message["Body"])["detail-type"] == "EC2 Instance-terminate Lifecycle Action"

    stack.delete()
    assert "not empty" in bucket.delete("DELETE_FAILED").failures()
    sandbox.client("s3").delete_object(Bucket=bucket["Name"], Key="a/code.zip")
    bucket.delete()
    assert sandbox.leftovers() == []
