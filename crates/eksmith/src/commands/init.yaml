# `eksmith validate` checks this file, `eksmith plan` shows what it would do, and `eksmith apply` does it.
# `eksmith schema` describes every key to your editor.
name: {name}
region: {region}
version: "{version}"

# A new VPC over three zones, with one NAT gateway. For an existing one:
# network:
#   vpc: vpc-0123456789abcdef0
#   privateSubnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]

# Whoever creates the cluster is an admin. For more:
# access:
#   admins: [arn:aws:iam::111122223333:role/platform]

# vpc-cni, kube-proxy and coredns come by themselves. Others bring their own IAM role:
# addons:
#   aws-ebs-csi-driver:

nodeGroups:
  workers:
    instanceTypes: [t3.medium]
    size: {{min: 2, max: 4}}
    # spot: true
    # labels: {{tier: web}}
