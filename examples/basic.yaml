# A new network, a control plane, and one managed group of two to four nodes.
name: basic
region: eu-west-1
version: "1.36"

nodeGroups:
  workers:
    instanceTypes: [m6i.large]
    size: {min: 2, max: 4}
