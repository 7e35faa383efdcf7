# A cluster for several teams: scoped access, logs, storage, roles for pods, and groups that autoscale.
name: shop
region: eu-west-1
version: "1.36"
account: "111122223333"  # credentials of any other account are refused
tags: {environment: production}

network:
  nat: perZone
  prefixDelegation: true

controlPlane:
  endpoint: {publicCidrs: [203.0.113.0/24]}
  logs: [api, audit, authenticator]
  deletionProtection: true

access:
  admins: [arn:aws:iam::111122223333:role/platform]
  entries:
    developers:
      principal: arn:aws:iam::111122223333:role/developer
      policies: [view, {policy: edit, namespaces: [apps]}]

addons:
  aws-ebs-csi-driver:  # brings its own role

serviceAccounts:
  kube-system/external-dns: {presets: [externalDns]}
  apps/reports:
    policies:
      read-reports:
        - {Effect: Allow, Action: [s3:GetObject], Resource: "arn:aws:s3:::shop-reports/*"}

autoscaler: clusterAutoscaler

defaults:
  volume: {size: 50}
  nodeRepair: true

nodeGroups:
  general:
    instanceTypes: [m7g.xlarge]  # Arm: the image follows
    size: {min: 3, max: 12}
  gpu:
    instanceTypes: [g6.xlarge]
    size: {min: 0, max: 4}
    taints: [nvidia.com/gpu=true:NoSchedule]
