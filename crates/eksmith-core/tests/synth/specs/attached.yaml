# A share of someone else's cluster, with roles that were made elsewhere.
name: platform
region: eu-west-1
attach: {owner: batch-team}
serviceAccounts:
  batch/reader: {via: irsa, managedPolicies: [AmazonS3ReadOnlyAccess]}
defaults: {type: selfManaged}
nodeGroups:
  given-role:
    role: arn:aws:iam::111122223333:role/team/nodes
    subnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
    ssh: {keyName: ops, securityGroups: [sg-0123456789abcdef0]}
  given-profile:
    instanceProfile: nodes
    zones: [eu-west-1a]
  own-template:
    role: arn:aws:iam::111122223333:role/team/nodes
    launchTemplate: {id: lt-0123456789abcdef0, version: 3}
  new-family:
    type: managed
    instanceTypes: [zz9.large]
