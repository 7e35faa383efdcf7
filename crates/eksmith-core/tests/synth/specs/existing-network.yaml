# An existing network behind a private endpoint, the Lambda drainer, and each operating system.
name: staging
region: eu-west-1
version: "1.36"
network:
  vpc: vpc-0123456789abcdef0
  privateSubnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  publicSubnets: [subnet-0123456789abcdef2]
controlPlane:
  endpoint: {public: false}
  role: arn:aws:iam::111122223333:role/cluster
drainer: lambda
nodeGroups:
  signalled:
    type: selfManaged
    os: bottlerocket
    size: {min: 3, desired: 3, max: 3}
    update: {strategy: cloudFormation, batch: 2, readyTimeout: 5m}
  windows:
    os: windows2022
    instanceTypes: [m6i.xlarge]
    subnets: public
    autoscale: true
  own-image:
    os: al2023
    ami: ami-0123456789abcdef0
    role: {}
    update: {strategy: blueGreen}
  own-template:
    launchTemplate: {id: lt-0123456789abcdef0, version: 3}
