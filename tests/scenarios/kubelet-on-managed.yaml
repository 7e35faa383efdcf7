# Kubelet settings, scripts, extra security groups and Auto Scaling tags reach managed nodes.
name: private-apps
region: eu-central-1
version: "1.36"
oidc: true
network:
  vpc: vpc-0123456789abcdef0
  privateSubnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  podSubnets: [subnet-0123456789abcdef2, subnet-0123456789abcdef3]
  serviceCidr: 172.20.0.0/16
  prefixDelegation: true
controlPlane:
  endpoint: {public: false, private: true}
  logs: all
access:
  entries:
    developers:
      principal: arn:aws:iam::111122223333:role/developer
      policies: [{policy: edit, namespaces: [apps]}]
defaults:
  securityGroups: [sg-0123456789abcdef0]
  asgTags: {rota: platform}
  kubelet:
    maxPods: 110
    config: {clusterDNS: [169.254.20.10]}  # a node-local DNS cache, which the user installs
    args: [--v=3]
  bootstrap:
    before: sysctl -w vm.max_map_count=262144
nodeGroups:
  workers:
    instanceTypes: [m6i.large]
