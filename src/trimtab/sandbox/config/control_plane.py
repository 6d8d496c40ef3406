"""etcd, the API server, the controller manager and the scheduler. They run in `Layout.state`."""

import base64
import json

from trimtab.sandbox import addresses
from trimtab.sandbox.layout import Blueprint

_CONTEXT = "trimtab-sandbox"
_CONTROLLER_FLAGS = (
    "--kubeconfig=kubeconfig",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=5000",
    "--kube-api-burst=5000",
)
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
    ],
}


def files(blueprint: Blueprint) -> dict[str, str]:
    return {
        "tokens.csv": f"{blueprint.token},admin,admin,system:masters\n",
        "audit-policy.json": json.dumps(_AUDIT_POLICY),
    }


def kubeconfig(url: str, authority: str, token: str) -> str:
    cluster = {"server": url, "certificate-authority-data": base64.b64encode(authority.encode()).decode()}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": _CONTEXT, "cluster": cluster}],
        "users": [{"name": _CONTEXT, "user": {"token": token}}],
        "contexts": [{"name": _CONTEXT, "context": {"cluster": _CONTEXT, "user": _CONTEXT}}],
        "current-context": _CONTEXT,
    }
    return json.dumps(config, indent=2) + "\n"


def etcd(blueprint: Blueprint) -> list[str]:
    clients = f"http://{addresses.LOOPBACK}:{blueprint.ports.etcd}"
    peers = f"http://{addresses.LOOPBACK}:{blueprint.ports.etcd_peer}"
    return [
        "etcd",
        f"--data-dir={blueprint.layout.scratch / 'etcd'}",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
        "--unsafe-no-fsync",
        f"--quota-backend-bytes={8 << 30}",
        "--snapshot-count=10000",  # It keeps this many writes in memory.
        "--heartbeat-interval=20",  # A lone member still waits for an election before it serves.
        "--election-timeout=100",
    ]


def api_server(blueprint: Blueprint) -> list[str]:
    audit = [
        "--audit-policy-file=audit-policy.json",
        f"--audit-log-path={blueprint.layout.audit_log}",
        "--audit-log-maxsize=100000",  # In megabytes: readers follow one file, so it must not rotate.
    ]
    return [
        "kube-apiserver",
        f"--etcd-servers=http://{addresses.LOOPBACK}:{blueprint.ports.etcd}",
        f"--bind-address={blueprint.api_address}",
        f"--advertise-address={blueprint.api_address}",
        f"--secure-port={blueprint.ports.api}",
        "--tls-cert-file=api.crt",
        "--tls-private-key-file=api.key",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        "--allow-privileged",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-cluster-ip-range={addresses.SERVICES}",
        "--kubelet-preferred-address-types=InternalIP",
        "--feature-gates=WatchList=false",  # Streaming lists need a newer etcd than conda-forge's.
        *([] if blueprint.sealed else ["--endpoint-reconciler-type=none"]),  # It refuses loopback.
        *(audit if blueprint.audit else []),
        *blueprint.api_server_flags,
    ]


def controller_manager(blueprint: Blueprint) -> list[str]:
    return [
        "kube-controller-manager",
        *_CONTROLLER_FLAGS,
        "--service-account-private-key-file=accounts.key",
        "--root-ca-file=ca.crt",
        f"--flex-volume-plugin-dir={blueprint.layout.scratch / 'flex'}",  # It would make one in /usr.
        *blueprint.controller_manager_flags,
    ]


def scheduler() -> list[str]:
    return ["kube-scheduler", *_CONTROLLER_FLAGS]
