name: dual
region: eu-west-1
version: "1.36"
network: {zones: 2, ipFamily: ipv6}
access: {creator: false, admins: ["arn:aws:iam::111122223333:user/ada"]}
autoscaler: karpenter
nodeGroups:
  system: {instanceTypes: [m6i.large], taints: ["CriticalAddonsOnly:NoSchedule"]}
