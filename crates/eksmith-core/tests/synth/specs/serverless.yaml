name: jobs
region: eu-west-1
version: "1.36"
tags: {team: jobs}
network: {zones: 2, nodeSecurityGroup: separate}
autoMode: true
fargateProfiles:
  jobs: {selectors: [{namespace: jobs, labels: {size: small}}]}
  eks-tools: {selectors: [{namespace: tools}]}
nodeGroups:
  a:
