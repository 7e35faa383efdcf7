# A new network, and most of what a cluster can have. Tests put other regions and partitions in.
name: shop
region: eu-west-1
version: "1.36"
tags: {team: shop}
network:
  cidr: 10.8.0.0/16
  zones: 2
  nat: perZone
  endpoints: [s3, ecr.api, logs]
  podCidr: 100.64.0.0/16
  prefixDelegation: true
  nodeSecurityGroup: separate
controlPlane:
  endpoint: {publicCidrs: [203.0.113.0/24]}
  logs: [api, audit]
  logRetentionDays: 30
  secretsKey: arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab
  role: {name: shop-cluster, path: /eks/}
  securityGroups: [sg-0123456789abcdef0]
  deletionProtection: true
  support: standard
  zonalShift: true
access:
  admins: [arn:aws:iam::111122223333:role/sso/platform]
  entries:
    developers:
      principal: arn:aws:iam::111122223333:role/developer
      policies: [view, {policy: edit, namespaces: [apps]}]
      groups: [developers]
      username: "developer:{{SessionName}}"
addons:
  vpc-cni: {config: {env: {WARM_PREFIX_TARGET: "1"}}}
  aws-ebs-csi-driver: {version: v1.50.0-eksbuild.1, resolveConflicts: overwrite}
roles:
  workers:
    name: shop-workers
    managedPolicies: [AmazonSQSFullAccess]
    presets: [ssm]
    trust: [ssm]
    permissionsBoundary: arn:aws:iam::111122223333:policy/boundary
    policies:
      reports: [{Effect: Allow, Action: [s3:GetObject], Resource: "arn:aws:s3:::reports/*"}]
serviceAccounts:
  cert-manager/cert-manager: {presets: [certManager]}
  apps/reports: {via: irsa, managedPolicies: [AmazonS3ReadOnlyAccess], trust: [lambda]}
  apps/legacy: {via: irsa, role: "arn:aws:iam::111122223333:role/legacy"}
autoscaler: {kind: clusterAutoscaler, args: [--v=2]}
nodeGroups:
  web:
    instanceTypes: [m6i.large, m6a.large]
    spot: true
    labels: {tier: web}
    kubelet: {maxPods: 58}
    nodeRepair: true
    tags: {reviewed: ""}
    asgTags: {rota: web}
    update: {batch: 33%}
  batch:
    type: selfManaged
    role: workers
    instanceTypes: [m7g.large]
    size: {min: 0, max: 9}
    spot: {maxPrice: 0.05, onDemandBase: 1}
    taints: ["batch=yes:NoSchedule"]
    volume: {size: 80, iops: 4000, throughput: 250, kmsKey: alias/nodes}
    extraVolumes: {/dev/xvdf: {size: 200}}
    ssh:
      publicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
      cidrs: [10.8.0.0/16, "2001:db8::/32"]
    targetGroups: ["arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/batch/0123456789abcdef"]
    placementGroup: batch
    detailedMonitoring: true
    bootstrap: {before: 'echo "${HOME}"'}
