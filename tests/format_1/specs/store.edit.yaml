# The edit of the saved plan: changes in place, a new group and two removals. It replaces no node.
controlPlane: {logs: [api, audit, scheduler]}
addons:
  coredns: {config: {replicaCount: 3}}
serviceAccounts:
  apps/reports: false
fargateProfiles:
  jobs: false
nodeGroups:
  web: {labels: {tier: front}, asgTags: {rota: front}}
  batch: {size: {max: 5}, asgTags: {rota: batch}}
  added: {type: selfManaged}
