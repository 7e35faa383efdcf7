// The reference job with the CDK's aws-eks-v2 constructs.
const cdk = require("aws-cdk-lib");
const ec2 = require("aws-cdk-lib/aws-ec2");
const eks = require("aws-cdk-lib/aws-eks-v2");
const job = require("./cdk_job");

const app = job.newApp();
const stack = new cdk.Stack(app, "shop", { env: job.env });
const vpc = job.vpc(stack);
const cluster = new eks.Cluster(stack, "Cluster", {
  vpc,
  version: eks.KubernetesVersion.V1_35,
  clusterLogging: Object.values(eks.ClusterLoggingTypes),
  defaultCapacityType: eks.DefaultCapacityType.NODEGROUP,
  defaultCapacity: 0,
});
cluster.grantClusterAdmin("Admin", job.admin);
for (const addonName of ["vpc-cni", "kube-proxy", "coredns"]) {
  new eks.Addon(stack, addonName, { cluster, addonName });
}
// A Spot interruption handler would bring in the kubectl layer, which makes synthesis slower still.
cluster.addAutoScalingGroupCapacity("spot", {
  instanceType: new ec2.InstanceType("m5.large"),
  spotPrice: "0.1",
  minCapacity: 2,
  maxCapacity: 4,
});

const keyPair = ec2.KeyPair.fromKeyPairName(stack, "KeyPair", job.keyPair);
for (const team of job.teams) {
  const template = new ec2.LaunchTemplate(stack, `${team}-template`, {
    keyPair,
    securityGroup: job.securityGroup(stack, team, vpc),
    userData: job.userData(team),
    blockDevices: job.blockDevices,
  });
  template.addSecurityGroup(cluster.clusterSecurityGroup);
  cluster.addNodegroupCapacity(team, {
    ...job.groupSettings(team),
    nodeRole: job.role(stack, team),
    launchTemplateSpec: { id: template.launchTemplateId, version: template.latestVersionNumber },
  });
}
app.synth();
