# A cluster in an existing VPC, whose API can be reached only from inside that VPC.
name: payments
region: eu-central-1
version: "1.36"

network:
  vpc: vpc-0123456789abcdef0
  privateSubnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  podSubnets: [subnet-0123456789abcdef2, subnet-0123456789abcdef3]  # pods take their addresses here

controlPlane:
  endpoint: {public: false}
  logs: all

nodeGroups:
  workers:
    os: bottlerocket
    instanceTypes: [m6i.large]
    securityGroups: [sg-0123456789abcdef0]  # beside the cluster's own
