# Both group types on every OS that 1.36 has, the termination handler and the Cluster Autoscaler.
name: store
region: eu-west-1
version: "1.36"
tags: {team: store}
network: {zones: 2, endpoints: [s3], prefixDelegation: true}
controlPlane: {logs: [api, audit], logRetentionDays: 30}
access:
  admins: [arn:aws:iam::111122223333:role/platform]
  entries:
    developers:
      principal: arn:aws:iam::111122223333:role/developer
      policies: [view, {policy: edit, namespaces: [apps]}]
addons:
  aws-ebs-csi-driver:
roles:
  workers: {presets: [ssm]}
serviceAccounts:
  apps/orders: {managedPolicies: [AmazonSQSFullAccess]}
  apps/reports: {via: irsa, managedPolicies: [AmazonS3ReadOnlyAccess]}
autoscaler: clusterAutoscaler
fargateProfiles:
  jobs: {selectors: [{namespace: jobs}]}
defaults:
  size: {min: 1, max: 2}
nodeGroups:
  web:
    instanceTypes: [m6i.large, m6a.large]
    spot: true
    labels: {tier: web}
    taints: ["tier=web:PreferNoSchedule"]
    kubelet: {maxPods: 58}
    nodeRepair: true
    asgTags: {rota: web}
  batch:
    type: selfManaged
    role: workers
    instanceTypes: [m7g.large]
    spot: {maxPrice: 0.05, onDemandBase: 1}
    taints: ["batch=yes:NoSchedule"]
    volume: {size: 80, iops: 4000, throughput: 250}
    extraVolumes: {/dev/xvdf: {size: 200}}
    kubelet: {config: {podPidsLimit: 4096}, args: [--v=3]}
    ssh:
      publicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
      cidrs: [10.0.0.0/16]
    bootstrap: {before: 'echo "Grüße from ${HOSTNAME}"', after: touch /run/joined}
  bottlerocket:
    os: bottlerocket
    bootstrap: {settings: {kernel: {sysctl: {vm.max_map_count: "262144"}}}}
  own-bottlerocket: {type: selfManaged, os: bottlerocket, labels: {tier: cache}}
  windows2019: {os: windows2019}
  windows2022: {os: windows2022, variant: full}
  windows2025: {os: windows2025}
  own-windows2019: {type: selfManaged, os: windows2019}
  own-windows2022: {type: selfManaged, os: windows2022, bootstrap: {before: Write-Output ready}}
  own-windows2025: {type: selfManaged, os: windows2025}
