# Spot nodes in Auto Scaling groups of your own, drained before they end, with their own kubelet settings.
name: builds
region: us-east-2
version: "1.36"

roles:
  builders: {presets: [ssm]}  # a shell through Session Manager, with no open port

defaults:
  type: selfManaged
  role: builders
  instanceTypes: [c6i.2xlarge, c6a.2xlarge, c7i.2xlarge]
  spot: {onDemandBase: 1}
  kubelet:
    config: {podPidsLimit: 4096}

nodeGroups:
  linux:
    size: {min: 2, max: 10}
    bootstrap:
      before: |
        sysctl -w vm.max_map_count=262144
    update: {batch: 25%, drainTimeout: 30m}
  bottlerocket:
    os: bottlerocket
    size: {min: 1, max: 4}
    bootstrap:
      settings:
        kernel:
          sysctl: {vm.max_map_count: "262144"}
