# What effects.rs sets each key of the spec to. No value may be the key's default.

# The name to use under each key that holds things by name.
names:
  addons: aws-ebs-csi-driver
  entries: dev
  extraVolumes: /dev/xvdf
  fargateProfiles: jobs
  nodeGroups: a
  roles: workers
  serviceAccounts: apps/web

# The least that a section must have, by the schema's name for it.
required:
  AccessEntry: {principal: "arn:aws:iam::111122223333:role/dev", policies: [view]}
  AccessPolicy: {policy: view}
  Attach: {owner: team}
  Autoscaler: {kind: clusterAutoscaler}
  FargateProfile: {selectors: [{namespace: jobs}]}
  FargateSelector: {namespace: jobs}
  File: {file: one.sh}
  LaunchTemplate: {id: lt-0123456789abcdef0, version: 3}
  ServiceAccount: {managedPolicies: [AmazonS3ReadOnlyAccess]}
  Ssh: {keyName: ops}
  Taint: {key: gpu, effect: NoSchedule}

files:
  one.sh: echo one
  two.sh: echo two
  one.yaml: "#cloud-config\npackages: [git]"
  two.yaml: "#cloud-config\npackages: [jq]"
  one.pub: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
  two.pub: &key ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4g

# By `<the key above>.<key>`, or else `<section>.<key>`. `beside` is written next to the key, and `above` next to
# its section, both before and after. With `plan`, a change to the plan alone counts as an effect.
# `already` names the specs in which a value only says what is so anyway, and `fact` those in which the key
# asks for nothing, but describes the user's own image.
keys:
  Spec.name: {values: [other]}
  Spec.region: {values: [eu-west-2], plan: true}
  Spec.version: {values: ["1.35"]}
  Spec.account: {values: ["444455556666"], plan: true}
  Spec.tags: {values: [{team: data}]}
  Spec.addons: {values: [{metrics-server: {}}, {coredns: false}], already: {auto mode alone: {coredns: false}}}
  Spec.roles: {values: [{workers: {presets: [ssm]}}]}
  Spec.serviceAccounts: {values: [{apps/other: {presets: [ebs]}}]}
  Spec.oidc: {values: [true]}
  Spec.autoscaler: {values: [clusterAutoscaler, karpenter]}
  Spec.drainer:
    values: [lambda, none]
    already: {existing network: lambda, auto mode alone: none, managed groups alone: none}
  Spec.fargateProfiles: {values: [{other: {selectors: [{namespace: other}]}}]}
  Spec.autoMode: {values: [true]}
  Spec.nodeGroups: {values: [{other: {}}]}
  Attach.owner: {values: [other]}

  Network.cidr: {values: [10.9.0.0/16]}
  Network.zones: {values: [2, [eu-west-1a, eu-west-1c]]}
  Network.nat: {values: [perZone, none], beside: {endpoints: required}}
  Network.endpoints: {values: [[s3], required]}
  Network.ipFamily: {values: [ipv6]}
  Network.serviceCidr: {values: [172.21.0.0/16]}
  Network.podCidr: {values: [100.64.0.0/16]}
  Network.prefixDelegation: {values: [true]}
  Network.nodeSecurityGroup: {values: [separate]}
  Network.vpc: {values: [vpc-0123456789abcdef9]}
  Network.privateSubnets: {values: [&subnets [subnet-0123456789abcdef4, subnet-0123456789abcdef5]]}
  Network.publicSubnets: {values: [*subnets], plan: true}
  Network.podSubnets: {values: [*subnets]}

  ControlPlane.logs: {values: [[api], all]}
  ControlPlane.logRetentionDays: {values: [7], beside: {logs: all}}
  ControlPlane.secretsKey: {values: ["arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab"]}
  ControlPlane.role: {values: [&role "arn:aws:iam::111122223333:role/given"]}
  ControlPlane.securityGroups: {values: [&groups [sg-0123456789abcdef9]]}
  ControlPlane.subnets: {values: [*subnets]}
  ControlPlane.deletionProtection: {values: [true]}
  ControlPlane.support: {values: [standard]}
  ControlPlane.zonalShift: {values: [true]}
  Endpoint.public: {values: [false]}
  Endpoint.private: {values: [false]}
  Endpoint.publicCidrs: {values: [[203.0.113.0/24]]}

  Access.creator: {values: [false], beside: {admins: [*role]}}
  Access.admins: {values: [[*role]]}
  Access.entries: {values: [{other: {principal: *role, policies: [edit]}}]}
  AccessEntry.principal: {values: [*role]}
  AccessEntry.policies: {values: [[edit]]}
  AccessEntry.groups: {values: [[developers]]}
  AccessEntry.username: {values: [developer]}
  AccessPolicy.policy: {values: [edit]}
  AccessPolicy.namespaces: {values: [[apps]]}

  Addon.version: {values: [v1.1.0-eksbuild.1, latest], plan: true}
  Addon.config: {values: [{controller: {replicaCount: 3}}]}
  Addon.resolveConflicts: {values: [overwrite, none]}
  Addon.role: {values: [*role, false]}
  Addon.tags: &tags {values: [{team: data}]}
  Addon.serviceAccount: {values: [other]}

  RoleDefinition.name: &name {values: [named]}
  RoleDefinition.managedPolicies: &managed {values: [[AmazonSQSFullAccess]]}
  RoleDefinition.policies: &policies {values: [{read: [{Effect: Allow, Action: "s3:GetObject", Resource: "*"}]}]}
  RoleDefinition.presets: &presets {values: [[certManager]]}
  RoleDefinition.trust: &trust {values: [[ssm]]}
  RoleDefinition.permissionsBoundary: &boundary {values: ["arn:aws:iam::111122223333:policy/boundary"]}
  RoleDefinition.path: &path {values: [/team/]}
  ServiceAccount.name: *name
  ServiceAccount.managedPolicies: *managed
  ServiceAccount.policies: *policies
  ServiceAccount.presets: *presets
  ServiceAccount.trust: *trust
  ServiceAccount.permissionsBoundary: *boundary
  ServiceAccount.path: *path
  ServiceAccount.tags: *tags
  ServiceAccount.annotations: {values: [{note: text}]}
  ServiceAccount.labels: {values: [{tier: web}]}
  ServiceAccount.via: {values: [irsa]}
  ServiceAccount.role: {values: ["arn:aws:iam::111122223333:role/other"], beside: {role: *role, managedPolicies: null}}
  ServiceAccount.roleOnly: {values: [true]}

  Autoscaler.kind: {values: [karpenter, none]}
  Autoscaler.image: {values: [registry.example.com/autoscaler:v1.36.0]}
  Autoscaler.args: {values: [[--v=2]]}
  Drainer.kind: {values: [lambda, none]}
  Drainer.image: {values: [registry.example.com/handler:v1]}
  Drainer.package: {values: [other.zip], plan: true}
  FargateProfile.selectors: {values: [[{namespace: other}]]}
  FargateProfile.tags: *tags
  FargateProfile.subnets: {values: [*subnets]}
  FargateSelector.namespace: {values: [other]}
  FargateSelector.labels: {values: [{size: small}]}
  AutoMode.nodePools: {values: [[system]]}

  NodeGroup.type: {values: [managed, selfManaged]}
  NodeGroup.os:
    values: [al2023, bottlerocket, windows2022]
    plan: true
    fact: [windows2019 on its own image, windows2025 on its own image, "on its own template, selfManaged"]
  NodeGroup.variant: {values: [nvidia, full], plan: true}
  NodeGroup.fips: {values: [true], plan: true}
  NodeGroup.namePrefix: {values: [batch]}
  NodeGroup.renamedFrom: {values: [earlier], plan: true}
  NodeGroup.ami: {values: [ami-0123456789abcdef9]}
  NodeGroup.version: {values: ["1.31", "1.35"], plan: true}
  NodeGroup.instanceTypes: {values: [[m6i.large, m6a.large]]}
  NodeGroup.autoscale: {values: [true]}
  NodeGroup.spot: {values: [true]}
  NodeGroup.subnets: {values: [public, *subnets]}
  NodeGroup.zones: {values: [[eu-west-1a]]}
  NodeGroup.extraVolumes: {values: [{/dev/xvdg: {size: 10}}]}
  NodeGroup.role: {values: [*role]}
  NodeGroup.instanceProfile: {values: [nodes]}
  NodeGroup.podsUseNodeRole: {values: [true]}
  NodeGroup.securityGroups: {values: [*groups]}
  NodeGroup.clusterSecurityGroup: {values: [false], beside: {securityGroups: *groups}}
  NodeGroup.labels: {values: [{tier: web}]}
  NodeGroup.taints: {values: [["gpu=yes:NoSchedule"]]}
  NodeGroup.detailedMonitoring: {values: [true]}
  NodeGroup.placementGroup: {values: [spread]}
  NodeGroup.targetGroups:
    values: [["arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/web/0123456789abcdef"]]
  NodeGroup.nodeRepair: {values: [true]}
  NodeGroup.tags: {values: [{team: data}]}
  NodeGroup.asgTags: {values: [{rota: night}]}
  Size.min: {values: [1], beside: {desired: 2}}
  Size.desired: {values: [3]}
  Size.max: {values: [9]}
  Spot.maxPrice: {values: ["0.05"]}
  Spot.onDemandBase: {values: [1]}
  Spot.onDemandPercent: {values: [50]}
  Spot.allocation: {values: [capacity-optimized]}
  Volume.size: {values: [120]}
  Volume.type: {values: [gp2]}
  Volume.encrypted: {values: [false]}
  Volume.iops: {values: [4000]}
  Volume.throughput: {values: [250]}
  Volume.kmsKey: {values: [alias/nodes]}
  Ssh.keyName: {values: [other]}
  Ssh.publicKey: {values: [*key], beside: {keyName: null, publicKey: {file: one.pub}}}
  Ssh.cidrs: {values: [[10.0.0.0/8]]}
  Ssh.securityGroups: {values: [*groups]}
  Taint.key: {values: [other]}
  Taint.value: {values: ["yes"]}
  Taint.effect: {values: [NoExecute]}
  Kubelet.maxPods: {values: [12]}
  Kubelet.config: {values: [{podPidsLimit: 4096}]}
  Kubelet.args: {values: [[--v=3]]}
  Bootstrap.before: {values: [echo before]}
  Bootstrap.after: {values: [echo after]}
  Bootstrap.cloudInit: {values: ["#cloud-config\npackages: [git]"]}
  Bootstrap.args: {values: [[--local-disks, raid0], [-ContainerRuntime, containerd]]}
  Bootstrap.settings: {values: [{motd: hello}, {instance: {localStorage: {strategy: RAID0}}}]}
  File.file: {values: [two.sh]}
  cloudInit.file: {values: [two.yaml], beside: {file: one.yaml}}
  publicKey.file: {values: [two.pub], beside: {file: one.pub}, above: {keyName: null}}
  LaunchTemplate.id: {values: [lt-0123456789abcdef9]}
  LaunchTemplate.version: {values: [4]}
  Update.strategy: {values: [blueGreen, cloudFormation, eks], plan: true}
  Update.batch: {values: [2, 50%], plan: true}
  Update.pause: {values: [30s], plan: true}
  Update.readyTimeout: {values: [5m], plan: true}
  Update.drainTimeout: {values: [5m], plan: true}

# The specs that the keys of the cluster are set in, over a name, a region and a version.
clusters:
  new network:
    nodeGroups: &both {a: {}, b: {type: selfManaged}}
  existing network:
    network:
      vpc: vpc-0123456789abcdef0
      privateSubnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
      publicSubnets: [subnet-0123456789abcdef2, subnet-0123456789abcdef3]
      nodeSecurityGroup: separate
    serviceAccounts: {apps/web: {via: irsa, presets: [ebs]}}
    oidc: true
    drainer: {kind: lambda}
    nodeGroups: {a: {}, b: {type: selfManaged, subnets: public}}
  attached:
    attach: {owner: team}
    nodeGroups: *both
  managed groups alone:
    roles: {workers: {}}
    nodeGroups: {a: {role: workers}}
  auto mode alone:
    autoMode: true
