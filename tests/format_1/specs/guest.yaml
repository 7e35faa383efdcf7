# Another team's share of the cluster in store.yaml.
name: store
region: eu-west-1
attach: {owner: guest}
serviceAccounts:
  guest/reader: {via: irsa, managedPolicies: [AmazonS3ReadOnlyAccess]}
defaults:
  size: {min: 1, max: 2}
  labels: {team: guest}
nodeGroups:
  managed:
  own: {type: selfManaged}
