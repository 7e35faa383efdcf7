# AL2, which ends with 1.32, the Lambda drainer and Karpenter.
name: legacy
region: eu-west-1
version: "1.32"
network: {zones: 2, nat: perZone, nodeSecurityGroup: separate}
drainer: {kind: lambda, package: drainer.zip}
autoscaler: karpenter
defaults:
  os: al2
  size: {min: 1, max: 2}
nodeGroups:
  al2: {kubelet: {args: [--v=3], config: {podPidsLimit: 4096}}}
  own-al2:
    type: selfManaged
    labels: {tier: old}
    kubelet: {maxPods: 12}
    bootstrap: {before: echo before}
    update: {strategy: cloudFormation}
