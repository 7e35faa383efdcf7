"""What the sandbox's nodes make of user data written the way AWS documents it."""

import pytest

from eksmith_sandbox.kube import Registration, read_user_data

FLAGS = "--node-labels=team=data,tier= --register-with-taints=gpu=true:NoSchedule --max-pods=12"
AL2023 = f"""\
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {{name: shop, apiServerEndpoint: "https://api", certificateAuthority: Q0E=, cidr: 172.20.0.0/16}}
  kubelet: {{flags: ["{FLAGS}"]}}
--B
Content-Type: text/x-shellscript

#!/bin/bash
/opt/aws/bin/cfn-signal --stack s --resource Group
--B--
"""
AL2 = f"""\
#!/bin/bash
/etc/eks/bootstrap.sh shop --apiserver-endpoint https://api \\
  --b64-cluster-ca 'Q0E=' --kubelet-extra-args '{FLAGS}'
/opt/aws/bin/cfn-signal --stack s --resource Group
"""
BOTTLEROCKET = """\
[settings.kubernetes]
cluster-name = "shop"
api-server = "https://api"
cluster-certificate = "Q0E="
max-pods = 12
node-labels = {team = "data", tier = ""}
node-taints = {gpu = ["true:NoSchedule"]}
[settings.cloudformation]
should-signal = true
stack-name = "s"
logical-resource-id = "Group"
"""
WINDOWS = f"""\
<powershell>
& "$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1" -EKSClusterName 'shop' `
  -APIServerEndpoint "https://api" -Base64ClusterCA Q0E= -KubeletExtraArgs '{FLAGS}' 3>&1
cfn-signal.exe --stack s --resource Group
</powershell>
"""


@pytest.mark.parametrize("text", [AL2023, AL2, BOTTLEROCKET, WINDOWS])
def test_every_system_registers_alike(text):
    labels = {"team": "data", "tier": ""} | ({"kubernetes.io/os": "windows"} if text is WINDOWS else {})
    taints = [{"key": "gpu", "value": "true", "effect": "NoSchedule"}]
    expected = Registration("shop", "https://api", "Q0E=", True, labels, taints, signals=True, max_pods=12)
    assert read_user_data(text.encode()) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        AL2023.replace(", cidr: 172.20.0.0/16", ""),
        AL2023.replace("team=data", "node-role.kubernetes.io/worker=true"),
        AL2023.replace("NoSchedule", "NO_SCHEDULE"),
        AL2.replace("/etc/eks/bootstrap.sh", "# /etc/eks/bootstrap.sh"),
        BOTTLEROCKET + "[settings.kubernetes]\n",
        WINDOWS.replace("-Base64ClusterCA Q0E=", ""),
    ],
)
def test_a_node_cannot_join_on_faulty_user_data(text):
    assert not read_user_data(text.encode()).complete
