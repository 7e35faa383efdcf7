// The reference job with EKS Blueprints.
const blueprints = require("@aws-quickstart/eks-blueprints");
const ec2 = require("aws-cdk-lib/aws-ec2");
const eks = require("aws-cdk-lib/aws-eks");
const job = require("./cdk_job");

const resource = (make) => blueprints.getResource((context) => make(context.scope, context));
const version = eks.KubernetesVersion.V1_35;

// Blueprints cannot mix managed and self-managed groups in one provider, so the Spot group is an add-on.
const spotGroup = {
  deploy: ({ cluster }) => {
    const size = { minCapacity: 2, maxCapacity: 4 };
    const spot = { instanceType: new ec2.InstanceType("m5.large"), spotPrice: "0.1", spotInterruptHandler: false };
    cluster.addAutoScalingGroupCapacity("spot", { ...size, ...spot });
  },
};

const provider = new blueprints.GenericClusterProvider({
  version,
  managedNodeGroups: job.teams.map((team) => ({
    ...job.groupSettings(team),
    id: team,
    nodeRole: resource((scope) => job.role(scope, team)),
    launchTemplate: {
      securityGroup: resource((scope, context) =>
        job.securityGroup(scope, team, context.get(blueprints.GlobalResources.Vpc)),
      ),
      userData: job.userData(team),
      blockDevices: job.blockDevices,
    },
  })),
});

const app = job.newApp();
blueprints.EksBlueprint.builder()
  .account(job.env.account)
  .region(job.env.region)
  .version(version)
  .resourceProvider(blueprints.GlobalResources.Vpc, { provide: (context) => job.vpc(context.scope) })
  .clusterProvider(provider)
  .enableControlPlaneLogTypes(...Object.values(blueprints.ControlPlaneLogType))
  // With versions given, it does not ask AWS for them.
  .addOns(
    new blueprints.VpcCniAddOn({ version: "v1.21.1-eksbuild.1" }),
    new blueprints.KubeProxyAddOn("v1.35.0-eksbuild.2"),
    new blueprints.CoreDnsAddOn("v1.13.2-eksbuild.1"),
    spotGroup,
  )
  .teams(new blueprints.PlatformTeam({ name: "admin", userRoleArn: job.admin }))
  .buildAsync(app, "shop")
  .then(() => app.synth());
