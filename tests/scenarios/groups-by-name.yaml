# Groups keyed by name, defaults merged deeply, several instance types, a version of its own.
name: apps-1
region: eu-west-1
version: "1.36"
controlPlane:
  endpoint: {publicCidrs: [203.0.113.0/24]}
defaults:
  volume: {size: 50}
  labels: {environment: test}
  tags: {cost-centre: "4711"}
nodeGroups:
  group1:
  group2:
    instanceTypes: [c5.xlarge, c5a.xlarge, c6i.xlarge]
    spot: true
    volume: {throughput: 250}
    labels: {workload: batch}
    tags: {owner: data}
  canary:
    version: "1.36"
    size: {min: 0, max: 2}
