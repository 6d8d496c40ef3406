"""The address plan. None of it but loopback exists outside the sandbox's network namespace."""

LOOPBACK = "127.0.0.1"
HUB = "10.200.0.1"  # The control plane, DNS and the image registry; every node's cable ends here.
REGISTRY_PORT = 5000
SERVICES = "10.96.0.0/16"
API_SERVICE = "10.96.0.1"
PODS = "10.244.0.0/16"
SIMULATED_PODS = "10.64.0.0/11"
SIMULATED_PODS_ON_HOST = "127.64.0.0/11"


def node_address(number: int) -> str:
    return f"10.200.0.{10 + number}"


def node_pods(number: int) -> str:
    return f"10.244.{number}.0/24"
