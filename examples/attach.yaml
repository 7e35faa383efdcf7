# One team's nodes on a cluster that was made elsewhere. `destroy` removes these and nothing else.
name: shared
region: us-east-1
attach: {owner: data-team}
tags: {team: data}

nodeGroups:
  spark:
    instanceTypes: [r6i.2xlarge, r6a.2xlarge]
    spot: true
    size: {min: 1, max: 8}
    labels: {team: data}
    taints: [team=data:NoSchedule]
