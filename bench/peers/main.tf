# The reference job as plain resources. The endpoint, keys and region come from the environment.

variable "groups" { type = number }
variable "key_pair" { type = string }

locals {
  name          = "peer"
  zones         = { "eu-west-1a" = 0, "eu-west-1b" = 1 }
  teams         = toset([for number in range(var.groups) : "team-${number}"])
  node_policies = ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryPullOnly"]
  policies = merge(
    { for policy in local.node_policies : "spot/${policy}" => ["spot", policy] },
    { for pair in setproduct(local.teams, concat(local.node_policies, ["AmazonS3ReadOnlyAccess"])) : join("/", pair) => pair },
  )
  trust = { for service in ["eks", "ec2"] : service => jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "${service}.amazonaws.com" } }]
  }) }
  private_subnets = [for subnet in aws_subnet.private : subnet.id]
}

resource "aws_vpc" "this" {
  cidr_block           = "10.0.0.0/16"
  enable_dns_hostnames = true
}

resource "aws_subnet" "private" {
  for_each          = local.zones
  vpc_id            = aws_vpc.this.id
  availability_zone = each.key
  cidr_block        = cidrsubnet(aws_vpc.this.cidr_block, 3, each.value)
}

resource "aws_subnet" "public" {
  for_each          = local.zones
  vpc_id            = aws_vpc.this.id
  availability_zone = each.key
  cidr_block        = cidrsubnet(aws_vpc.this.cidr_block, 3, 4 + each.value)
}

resource "aws_internet_gateway" "this" {
  vpc_id = aws_vpc.this.id
}

resource "aws_eip" "nat" {
  domain = "vpc"
}

resource "aws_nat_gateway" "this" {
  allocation_id = aws_eip.nat.id
  subnet_id     = aws_subnet.public["eu-west-1a"].id
  depends_on    = [aws_internet_gateway.this]
}

resource "aws_route_table" "public" {
  vpc_id = aws_vpc.this.id
  route {
    cidr_block = "0.0.0.0/0"
    gateway_id = aws_internet_gateway.this.id
  }
}

resource "aws_route_table" "private" {
  vpc_id = aws_vpc.this.id
  route {
    cidr_block     = "0.0.0.0/0"
    nat_gateway_id = aws_nat_gateway.this.id
  }
}

resource "aws_route_table_association" "public" {
  for_each       = aws_subnet.public
  subnet_id      = each.value.id
  route_table_id = aws_route_table.public.id
}

resource "aws_route_table_association" "private" {
  for_each       = aws_subnet.private
  subnet_id      = each.value.id
  route_table_id = aws_route_table.private.id
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/aws/eks/${local.name}/cluster"
  retention_in_days = 90
}

resource "aws_iam_role" "cluster" {
  name               = "${local.name}-cluster"
  assume_role_policy = local.trust["eks"]
}

resource "aws_iam_role_policy_attachment" "cluster" {
  role       = aws_iam_role.cluster.name
  policy_arn = "arn:aws:iam::aws:policy/AmazonEKSClusterPolicy"
}

resource "aws_eks_cluster" "this" {
  name                      = local.name
  version                   = "1.35"
  role_arn                  = aws_iam_role.cluster.arn
  enabled_cluster_log_types = ["api", "audit", "authenticator", "controllerManager", "scheduler"]
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids              = local.private_subnets
    endpoint_private_access = true
  }
  depends_on = [aws_iam_role_policy_attachment.cluster, aws_cloudwatch_log_group.this]
}

resource "aws_eks_addon" "this" {
  for_each                    = toset(["vpc-cni", "kube-proxy", "coredns"])
  cluster_name                = aws_eks_cluster.this.name
  addon_name                  = each.key
  resolve_conflicts_on_create = "OVERWRITE"
}

resource "aws_eks_access_entry" "admin" {
  cluster_name  = aws_eks_cluster.this.name
  principal_arn = "arn:aws:iam::111122223333:role/admin"
}

resource "aws_eks_access_policy_association" "admin" {
  cluster_name  = aws_eks_cluster.this.name
  principal_arn = aws_eks_access_entry.admin.principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
  access_scope {
    type = "cluster"
  }
}

resource "aws_iam_role" "nodes" {
  for_each           = setunion(local.teams, ["spot"])
  name               = "${local.name}-${each.key}"
  assume_role_policy = local.trust["ec2"]
}

resource "aws_iam_role_policy_attachment" "nodes" {
  for_each   = local.policies
  role       = aws_iam_role.nodes[each.value[0]].name
  policy_arn = "arn:aws:iam::aws:policy/${each.value[1]}"
}

resource "aws_iam_instance_profile" "spot" {
  name = "${local.name}-spot"
  role = aws_iam_role.nodes["spot"].name
}

resource "aws_eks_access_entry" "spot" {
  cluster_name  = aws_eks_cluster.this.name
  principal_arn = aws_iam_role.nodes["spot"].arn
  type          = "EC2_LINUX"
}

data "aws_ssm_parameter" "image" {
  name = "/aws/service/eks/optimized-ami/1.35/amazon-linux-2023/x86_64/standard/recommended/image_id"
}

resource "aws_launch_template" "spot" {
  name                   = "${local.name}-spot"
  image_id               = data.aws_ssm_parameter.image.insecure_value
  vpc_security_group_ids = [aws_eks_cluster.this.vpc_config[0].cluster_security_group_id]
  iam_instance_profile {
    arn = aws_iam_instance_profile.spot.arn
  }
  user_data = base64encode(yamlencode({
    apiVersion = "node.eks.aws/v1alpha1"
    kind       = "NodeConfig"
    spec = { cluster = {
      name                 = local.name
      apiServerEndpoint    = aws_eks_cluster.this.endpoint
      certificateAuthority = aws_eks_cluster.this.certificate_authority[0].data
      cidr                 = aws_eks_cluster.this.kubernetes_network_config[0].service_ipv4_cidr
    } }
  }))
}

resource "aws_autoscaling_group" "spot" {
  name                      = "${local.name}-spot"
  min_size                  = 2
  max_size                  = 4
  vpc_zone_identifier       = local.private_subnets
  wait_for_capacity_timeout = "0"
  mixed_instances_policy {
    instances_distribution {
      on_demand_percentage_above_base_capacity = 0
      spot_allocation_strategy                 = "price-capacity-optimized"
    }
    launch_template {
      launch_template_specification {
        launch_template_id = aws_launch_template.spot.id
        version            = aws_launch_template.spot.latest_version
      }
      override { instance_type = "m5.large" }
      override { instance_type = "m5a.large" }
    }
  }
  tag {
    key                 = "kubernetes.io/cluster/${local.name}"
    value               = "owned"
    propagate_at_launch = true
  }
}

resource "aws_security_group" "team" {
  for_each = local.teams
  name     = "${local.name}-${each.key}"
  vpc_id   = aws_vpc.this.id
  ingress {
    protocol    = "tcp"
    from_port   = 22
    to_port     = 22
    cidr_blocks = ["10.0.0.0/16"]
  }
}

resource "aws_launch_template" "team" {
  for_each = local.teams
  name     = "${local.name}-${each.key}"
  key_name = var.key_pair
  vpc_security_group_ids = [
    aws_eks_cluster.this.vpc_config[0].cluster_security_group_id,
    aws_security_group.team[each.key].id,
  ]
  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      volume_size = 50
      encrypted   = true
    }
  }
  user_data = base64encode(<<-MIME
    MIME-Version: 1.0
    Content-Type: multipart/mixed; boundary="part"

    --part
    Content-Type: application/node.eks.aws

    {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": {"kubelet": {"config": {"maxPods": 29}}}}
    --part
    Content-Type: text/x-shellscript

    #!/bin/bash
    echo ${each.key} > /etc/team
    --part--
  MIME
  )
}

resource "aws_eks_node_group" "team" {
  for_each        = local.teams
  cluster_name    = aws_eks_cluster.this.name
  node_group_name = each.key
  node_role_arn   = aws_iam_role.nodes[each.key].arn
  subnet_ids      = local.private_subnets
  instance_types  = ["m5.large"]
  labels          = { team = each.key }
  taint {
    key    = "team"
    value  = each.key
    effect = "NO_SCHEDULE"
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 3
  }
  launch_template {
    id      = aws_launch_template.team[each.key].id
    version = aws_launch_template.team[each.key].latest_version
  }
  depends_on = [aws_iam_role_policy_attachment.nodes]
}
