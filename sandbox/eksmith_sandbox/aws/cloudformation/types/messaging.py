"""Log groups, queues, event rules, functions and buckets: what logging, draining and interruptions need."""

import json

from moto.iam.access_control import PermissionResult

from ....cloud import tag_list
from ....names import Json
from ...functions import Function as LiveFunction
from ..resource import Resource


class WaitConditionHandle(Resource, type_name="AWS::CloudFormation::WaitConditionHandle"):
    """Takes no signals here. Templates use it where a stack must have a resource and needs none."""

    service = "cloudformation"

    async def create(self) -> None:
        self.id = self.name("Id", 128)

    async def delete(self) -> None:
        pass


class LogGroup(Resource, type_name="AWS::Logs::LogGroup"):
    service = "logs"

    async def create(self) -> None:
        name = self.name("LogGroupName", 512)
        self.send("create_log_group", logGroupName=name, kmsKeyId=self.properties.get("KmsKeyId"))
        self.id = name
        arn = self.region.arn("logs", f"log-group:{name}")
        self.attributes = {"Arn": f"{arn}:*", "LogGroupArn": arn}
        await self.update({})

    async def update(self, old: Json) -> None:
        if "RetentionInDays" in self.changed(old):
            verb = "put" if "RetentionInDays" in self.properties else "delete"
            self.send(f"{verb}_retention_policy", self.properties, LogGroupName=self.id)
        if dropped := self.dropped_tags(old):
            self.send("untag_log_group", logGroupName=self.id, tags=dropped)
        if self.tags:
            self.send("tag_log_group", logGroupName=self.id, tags=self.tags)

    async def delete(self) -> None:
        self.send("delete_log_group", logGroupName=self.id)


class Queue(Resource, type_name="AWS::SQS::Queue"):
    service = "sqs"

    async def create(self) -> None:
        name = self.name("QueueName", 80)
        self.id = self.send("create_queue", QueueName=name)["QueueUrl"]
        self.attributes = {"QueueUrl": self.id, "QueueName": name, "Arn": self.region.arn("sqs", name)}
        await self.update({})

    async def update(self, old: Json) -> None:
        names = (self.changed(old) & self.properties.keys()) - {"QueueName", "Tags"}
        if names:
            attributes = {name: json.dumps(self.properties[name]).strip('"') for name in names}
            self.send("set_queue_attributes", QueueUrl=self.id, Attributes=attributes)
        if dropped := self.dropped_tags(old):
            self.send("untag_queue", QueueUrl=self.id, TagKeys=dropped)
        if self.tags:
            self.send("tag_queue", QueueUrl=self.id, Tags=self.tags)

    async def delete(self) -> None:
        self.send("delete_queue", QueueUrl=self.id)


class QueuePolicy(Resource, type_name="AWS::SQS::QueuePolicy"):
    service = "sqs"

    async def create(self) -> None:
        await self.update({})
        self.id = self.name("Id", 128)

    async def update(self, old: Json) -> None:
        self._set(json.dumps(self.properties["PolicyDocument"]))

    async def delete(self) -> None:
        self._set("")

    def _set(self, policy: str) -> None:
        for url in self.properties["Queues"]:
            self.send("set_queue_attributes", QueueUrl=url, Attributes={"Policy": policy})


class EventRule(Resource, type_name="AWS::Events::Rule"):
    service = "events"

    async def create(self) -> None:
        self.id = self.name("Name", 64)
        await self.update({})

    async def update(self, old: Json) -> None:
        arn = self.send("put_rule", {"State": "ENABLED"} | self.properties, Name=self.id)["RuleArn"]
        self.attributes = {"Arn": arn, "RuleName": self.id}
        if dropped := self.dropped_tags(old):
            self.send("untag_resource", ResourceARN=arn, TagKeys=dropped)
        self._remove_targets(old)
        if "Targets" in self.properties:
            self.send("put_targets", Rule=self.id, Targets=self.properties["Targets"])

    async def delete(self) -> None:
        self._remove_targets(self.properties)
        self.send("delete_rule", Name=self.id)

    def _remove_targets(self, properties: Json) -> None:
        if targets := properties.get("Targets"):
            self.send("remove_targets", Rule=self.id, Ids=[target["Id"] for target in targets])


class Function(Resource, type_name="AWS::Lambda::Function"):
    service = "lambda"

    async def create(self) -> None:
        made = self.send("create_function", self.properties, FunctionName=self.name("FunctionName", 64))
        self.id = made["FunctionName"]
        self.attributes = {"Arn": made["FunctionArn"]}

    async def update(self, old: Json) -> None:
        unset: Json = {"VpcConfig": {}, "Environment": {}}
        self.send("update_function_configuration", unset | self.properties, FunctionName=self.id)
        if "Code" in self.changed(old):
            self.send("update_function_code", self.properties["Code"], FunctionName=self.id)
        self.region.table(LiveFunction)[self.id].tags = self.tags

    async def delete(self) -> None:
        self.send("delete_function", FunctionName=self.id)


class Permission(Resource, type_name="AWS::Lambda::Permission"):
    service = "lambda"

    async def create(self) -> None:
        statement = self.name("Id", 100)
        self.send("add_permission", self.properties, StatementId=statement)
        self.id = statement

    async def delete(self) -> None:
        self.send("remove_permission", self.properties, StatementId=self.id)


class Bucket(Resource, type_name="AWS::S3::Bucket"):
    """Of a bucket's settings, only its tags and its public access block reach S3."""

    service = "s3"

    async def create(self) -> None:
        name, region = self.name("BucketName", 63).lower(), self.region
        place = None if region.name == "us-east-1" else {"LocationConstraint": region.name}
        self.send("create_bucket", Bucket=name, CreateBucketConfiguration=place)
        self.id = name
        self.attributes = {
            "Arn": f"arn:{region.partition}:s3:::{name}",
            "RegionalDomainName": f"{name}.s3.{region.name}.{region.url_suffix}",
        }
        await self.update({})

    async def update(self, old: Json) -> None:
        if self.tags:
            self.send("put_bucket_tagging", Bucket=self.id, Tagging={"TagSet": tag_list(self.tags)})
        if "PublicAccessBlockConfiguration" in self.properties:
            self.send("put_public_access_block", self.properties, Bucket=self.id)

    async def delete(self) -> None:
        self.send("delete_bucket", Bucket=self.id)


class BucketPolicy(Resource, type_name="AWS::S3::BucketPolicy"):
    service = "s3"

    async def create(self) -> None:
        await self.update({})
        self.id = self.properties["Bucket"]

    async def update(self, old: Json) -> None:
        self.send("put_bucket_policy", self.properties, Policy=self.properties["PolicyDocument"])
        # moto would enforce it without the request's context, so a policy that demands TLS would deny everything.
        bucket = self.region.backend("s3").get_bucket(self.properties["Bucket"])
        bucket.get_permission = lambda *_: PermissionResult.NEUTRAL

    async def delete(self) -> None:
        self.send("delete_bucket_policy", Bucket=self.id)
