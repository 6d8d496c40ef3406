"""containerd, CNI and the kubelet of one real node."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from trimtab.sandbox import addresses, images
from trimtab.sandbox.layout import Blueprint

_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "featureGates": {"KubeletInUserNamespace": True},
    # This kubelet must not manage the host's cgroups, swap or disks.
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "localStorageCapacityIsolation": False,
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "10Mi"},
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    "makeIPTablesUtilChains": False,
    # A pull may have to install Ray, and must not hold up the others.
    "serializeImagePulls": False,
    "registryPullQPS": 0,
    "maxPods": 250,
    "clusterDNS": [addresses.HUB],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
}


def files(number: int, folder: Path, cni_programs: Path, base_spec: dict[str, Any]) -> dict[str, str]:
    """The node's configuration, by path below `folder`."""
    bridge = {
        "type": "bridge",
        "bridge": "cni0",
        "isDefaultGateway": True,
        "hairpinMode": True,
        "ipam": {"type": "host-local", "subnet": addresses.node_pods(number)},
    }
    return {
        "kubelet.json": json.dumps(_KUBELET),
        "containerd.toml": _containerd(folder, cni_programs),
        "base-spec.json": json.dumps(base_spec),
        "cni/pods.conflist": json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}),
        "registries/_default/hosts.toml": f'server = "http://{addresses.HUB}:{addresses.REGISTRY_PORT}"\n[host]\n',
    }


def base_spec(default: dict[str, Any], shared: Iterable[Path]) -> dict[str, Any]:
    """containerd's default OCI spec, plus the folders that give every container its programs."""
    binds = [
        {"destination": str(path), "source": str(path), "type": "bind", "options": ["rbind", "ro"]}
        for path in shared
    ]
    return default | {
        # Kubernetes' containers inherit their limits and have no tmpfs on /run.
        "process": {key: value for key, value in default["process"].items() if key != "rlimits"},
        "mounts": [mount for mount in default["mounts"] if mount["destination"] != "/run"] + binds,
    }


def kubelet(blueprint: Blueprint, number: int, folder: Path) -> list[str]:
    return [
        "kubelet",
        f"--config={folder / 'kubelet.json'}",
        f"--kubeconfig={blueprint.layout.inner_kubeconfig}",
        f"--node-ip={addresses.node_address(number)}",
    ]


def _containerd(folder: Path, cni_programs: Path) -> str:
    def quoted(path: Path) -> str:
        return json.dumps(str(path), ensure_ascii=False)

    return f"""\
version = 2

[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/containerd/opt"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.PAUSE}"
restrict_oom_score_adj = true
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{bin_dir = {quoted(cni_programs)}, conf_dir = {quoted(folder / "cni")}}}
registry = {{config_path = {quoted(folder / "registries")}}}

# Images are a few small files, so copying them is cheap and needs no overlay support from the kernel.
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = {quoted(folder / "base-spec.json")}
"""
