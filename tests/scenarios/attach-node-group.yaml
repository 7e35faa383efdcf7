# Self-managed nodes for a cluster made elsewhere, joined and autoscaled with no manual step.
name: eks-cluster
region: us-east-1
attach: {owner: batch-team}
tags: {team: batch}
autoscaler: clusterAutoscaler
nodeGroups:
  batch:
    type: selfManaged
    subnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
    volume: {type: io1, iops: 1000, kmsKey: alias/aws/ebs}
    ssh: {keyName: ops, securityGroups: [sg-0123456789abcdef0]}
    spot: true
