# Uses every setting that has a place in a spec, each on a line of its own.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: ledger
  region: eu-west-1
  version: "1.35"
  tags:
    cost-centre: 0042
availabilityZones:
  - eu-west-1a
  - eu-west-1b
vpc:
  cidr: 10.40.0.0/16
  nat:
    gateway: HighlyAvailable
  clusterEndpoints:
    publicAccess: true
    privateAccess: true
  publicAccessCIDRs:
    - 203.0.113.0/24
kubernetesNetworkConfig:
  serviceIPv4CIDR: 172.21.0.0/16
cloudWatch:
  clusterLogging:
    enableTypes:
      - "*"
    logRetentionInDays: 14
secretsEncryption:
  keyARN: arn:aws:kms:eu-west-1:111122223333:key/1b2c3d4e-0000-4000-8000-123456789abc
upgradePolicy:
  supportType: STANDARD
zonalShiftConfig:
  enabled: true
accessConfig:
  bootstrapClusterCreatorAdminPermissions: false
  accessEntries:
    - principalARN: arn:aws:iam::111122223333:role/platform
      accessPolicies:
        - policyARN: arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy
          accessScope:
            type: cluster
    - principalARN: arn:aws:iam::111122223333:role/Book_Keepers
      kubernetesUsername: keeper:{{SessionName}}
      kubernetesGroups:
        - keepers
      accessPolicies:
        - policyARN: arn:aws:eks::aws:cluster-access-policy/AmazonEKSEditPolicy
          accessScope:
            namespaces:
              - books
iamIdentityMappings:
  - arn: arn:aws:iam::111122223333:role/on-call
    username: on-call
    groups:
      - system:masters
iam:
  withOIDC: true
  serviceAccounts:
    - metadata:
        name: statements
        namespace: books
        labels:
          app: statements
        annotations:
          eks.amazonaws.com/sts-regional-endpoints: "true"
      roleName: ledger-statements
      tags:
        data: financial
      attachPolicy:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:GetObject
            Resource: arn:aws:s3:::statements/${aws:PrincipalTag/team}/*
    - metadata:
        name: external-dns
      roleOnly: true
      wellKnownPolicies:
        externalDNS: true
  podIdentityAssociations:
    - namespace: books
      serviceAccountName: mailer
      permissionPolicyARNs:
        - arn:aws:iam::aws:policy/AmazonSESFullAccess
addons:
  - name: coredns
    version: latest
    resolveConflicts: overwrite
    configurationValues: '{"replicaCount": 3}'
    tags:
      tier: system
  - name: aws-ebs-csi-driver
    wellKnownPolicies:
      ebsCSIController: true
fargateProfiles:
  - name: jobs
    selectors:
      - namespace: jobs
        labels:
          size: small
    tags:
      tier: batch
nodeGroups:
  - name: batch
    instancesDistribution:
      instanceTypes:
        - c6i.large
        - c6a.large
      onDemandBaseCapacity: 1
      onDemandPercentageAboveBaseCapacity: 0
      maxPrice: 0.050
      spotAllocationStrategy: capacity-optimized
    minSize: 0
    maxSize: 9
    privateNetworking: true
    availabilityZones:
      - eu-west-1a
    labels:
      team: books
      workload: batch
    taints:
      batch: "true:NoSchedule"
    tags:
      k8s.io/cluster-autoscaler/node-template/resources/ephemeral-storage: 60Gi
    iam:
      withAddonPolicies:
        autoScaler: true
    ssh:
      publicKeyPath: keys/ops.pub
    kubeletExtraConfig:
      kubeReserved:
        cpu: 300m
    preBootstrapCommands:
      - |
        [ -e /data ] && exit 0
        mkdir /data
      - echo "${HOSTNAME}" > /data/name
managedNodeGroups:
  - name: web
    instanceType: m6i.large
    desiredCapacity: 3
    volumeSize: 50
    volumeIOPS: 4000
    volumeThroughput: 250
    additionalVolumes:
      - volumeName: /dev/xvdf
        volumeType: io2
    maxPodsPerNode: 25
    instanceName: ledger-web
    enableDetailedMonitoring: true
    labels:
      team: books
    updateConfig:
      maxUnavailablePercentage: 50
    nodeRepairConfig:
      enabled: true
    overrideBootstrapCommand: |
      apiVersion: node.eks.aws/v1alpha1
      kind: NodeConfig
      spec:
        instance: {localStorage: {strategy: RAID0}}
        kubelet: {flags: ["--node-labels=disk=local"]}
  - name: sealed
    amiFamily: Bottlerocket
    spot: true
    privateNetworking: true
    disablePodIMDS: true
    securityGroups:
      attachIDs:
        - sg-0123456789abcdef0
    labels:
      team: books
    taints:
      - key: sealed
        effect: NoExecute
    iam:
      attachPolicyARNs:
        - arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy
        - arn:aws:iam::111122223333:policy/audit
    bottlerocket:
      enableAdminContainer: false
      settings:
        motd: "Sealed: ask first"
