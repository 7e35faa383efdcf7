cluster_name: ${EnvironmentName}-media
eks_version: "1.35"
volume_size: 60
detailed_monitoring: true
pause_time: PT12M
max_batch_size: 2
max_cluster_roles: 1
extra_tags:
  Environment: ${EnvironmentName}
spot:
  type: one-time
  price: ${SpotPrice}
add_ons:
  kube-proxy:
    version: v1.35.0-eksbuild.2
    resolve_conflicts: OVERWRITE
iam:
  services:
    - ec2
    - ssm
  managed_policies:
    - arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore
  policies:
    thumbnails:
      action:
        - s3:PutObject
      resource: arn:aws:s3:::${EnvironmentName}-thumbnails/*
eks_bootstrap: |
  mkdir -p /cache
  /etc/eks/bootstrap.sh ${EksCluster} ${BootstrapArguments} \
    --use-max-pods false --kubelet-extra-args '--max-pods=20'
userdata: |
  echo "${!HOSTNAME} joined ${EksCluster}" >> /cache/log
