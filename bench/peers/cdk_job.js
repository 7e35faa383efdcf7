// What the two CDK apps share. Each is run as `node APP GROUPS KEY_PAIR`.
const cdk = require("aws-cdk-lib");
const ec2 = require("aws-cdk-lib/aws-ec2");
const iam = require("aws-cdk-lib/aws-iam");

const env = { account: "111122223333", region: "eu-west-1" };
const NODE_POLICIES = [
  "AmazonEKSWorkerNodePolicy",
  "AmazonEKS_CNI_Policy",
  "AmazonEC2ContainerRegistryPullOnly",
  "AmazonS3ReadOnlyAccess",
];

exports.env = env;
exports.admin = `arn:aws:iam::${env.account}:role/admin`;
exports.teams = Array.from({ length: Number(process.argv[2]) }, (_, number) => `team-${number}`);
exports.keyPair = process.argv[3];

// The zones are given, as cdk.context.json would have them after a first run.
exports.newApp = () =>
  new cdk.App({
    analyticsReporting: false,
    context: {
      [`availability-zones:account=${env.account}:region=${env.region}`]: ["eu-west-1a", "eu-west-1b"],
    },
  });

exports.vpc = (scope) => new ec2.Vpc(scope, "Vpc", { maxAzs: 2, natGateways: 1 });

exports.role = (scope, team) =>
  new iam.Role(scope, `${team}-role`, {
    assumedBy: new iam.ServicePrincipal("ec2.amazonaws.com"),
    managedPolicies: NODE_POLICIES.map((name) => iam.ManagedPolicy.fromAwsManagedPolicyName(name)),
  });

exports.securityGroup = (scope, team, vpc) => {
  const group = new ec2.SecurityGroup(scope, `${team}-ssh`, { vpc });
  group.addIngressRule(ec2.Peer.ipv4("10.0.0.0/16"), ec2.Port.SSH);
  return group;
};

exports.userData = (team) => {
  const parts = new ec2.MultipartUserData();
  const config = { apiVersion: "node.eks.aws/v1alpha1", kind: "NodeConfig", spec: { kubelet: { config: { maxPods: 29 } } } };
  const add = (text, type) => parts.addPart(ec2.MultipartBody.fromUserData(ec2.UserData.custom(text), type));
  add(JSON.stringify(config), "application/node.eks.aws");
  add(`#!/bin/bash\necho ${team} > /etc/team`, "text/x-shellscript");
  return parts;
};

exports.blockDevices = [{ deviceName: "/dev/xvda", volume: ec2.BlockDeviceVolume.ebs(50, { encrypted: true }) }];

exports.groupSettings = (team) => ({
  amiType: "AL2023_x86_64_STANDARD",
  instanceTypes: [new ec2.InstanceType("m5.large")],
  minSize: 1,
  desiredSize: 1,
  maxSize: 3,
  labels: { team },
  taints: [{ key: "team", value: team, effect: "NO_SCHEDULE" }],
});
