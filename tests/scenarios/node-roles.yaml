# Nodes need extra access, by a role of their own, a shared one, or one made elsewhere; two zones only.
name: roles-demo
region: ap-northeast-2
version: "1.36"
network:
  zones: [ap-northeast-2a, ap-northeast-2c]
roles:
  queue-workers:
    name: roles-demo-queue-workers
    managedPolicies: [AmazonSQSFullAccess]
defaults:
  instanceTypes: [t4g.medium]
  size: {min: 1, max: 1}
  podsUseNodeRole: true
nodeGroups:
  ingest:
    role: queue-workers
  export:
    role: queue-workers
  reports:
    role:
      policies:
        read-reports:
          - Effect: Allow
            Action: [s3:GetObject]
            Resource: arn:aws:s3:::reports-demo/*
  legacy:
    role: arn:aws:iam::111122223333:role/platform/legacy-nodes
