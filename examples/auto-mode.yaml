# EKS Auto Mode: AWS runs the nodes, their networking, storage and load balancing.
name: tools
region: us-west-2
version: "1.36"

autoMode: true

serviceAccounts:
  apps/reports: {managedPolicies: [AmazonS3ReadOnlyAccess]}
