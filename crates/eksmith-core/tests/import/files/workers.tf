provider "aws" {
  region = "us-east-2"
}

variable "cluster" {
  default = "orders"
}

locals {
  subnets = ["subnet-0123456789abcdef0", "subnet-0123456789abcdef1"]
  tags    = { team = "orders" }
}

module "general" {
  source = "github.com/terrablocks/aws-eks-unmanaged-node-group.git"

  cluster_name = var.cluster
  subnet_ids   = local.subnets
  tags         = local.tags
}

module "spot_workers" {
  source = "github.com/terrablocks/aws-eks-unmanaged-node-group.git"

  cluster_name       = var.cluster
  subnet_ids         = local.subnets
  ng_name            = "${var.cluster}-spot"
  instance_type      = "c6i.xlarge"
  min_size           = 0
  desired_size       = 1
  max_size           = 10
  volume_size        = 100
  volume_type        = "io1"
  iops               = 1500
  kms_key            = "alias/orders"
  use_spot_instances = true
  spot_max_price     = 0.08
  ssh_key_name       = "ops"
  ssh_source_sg_id   = "sg-0123456789abcdef0"
  bootstrap_args     = "--kubelet-extra-args '--node-labels=kind=spot --register-with-taints=spot=true:NoSchedule --v=3'"
  tags               = merge(local.tags, { "billing/kind" = "spot" })

  user_data_base64 = base64encode(<<-SCRIPT
    if [ -d /mnt ]; then
      echo "$${HOSTNAME} of ${var.cluster}" > /mnt/name
    fi
  SCRIPT
  )
}
