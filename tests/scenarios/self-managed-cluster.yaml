# A cluster in an existing network, with Spot nodes in an Auto Scaling group, drained by a Lambda function.
name: staging
region: ap-southeast-2
version: "1.36"
tags: {environment: staging}
network:
  vpc: vpc-0123456789abcdef0
  privateSubnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  nodeSecurityGroup: separate
access:
  admins:
    - arn:aws:iam::111122223333:role/platform-admin
    - arn:aws:iam::111122223333:role/on-call
addons:
  vpc-cni: {version: v1.20.4-eksbuild.1, resolveConflicts: overwrite}
autoscaler: clusterAutoscaler
drainer: lambda
nodeGroups:
  nodes:
    type: selfManaged
    instanceTypes: [m6i.large]
    size: {min: 1, desired: 2, max: 6}
    spot: {maxPrice: 0.05}
    volume: {size: 50}
    detailedMonitoring: true
    ssh: {keyName: ops}
    role:
      trust: [ssm]
      presets: [ssm]
    bootstrap:
      before: |
        echo "starting on ${HOSTNAME}" >> /var/log/first-boot.log
    update: {strategy: cloudFormation, batch: 2, readyTimeout: 5m}
