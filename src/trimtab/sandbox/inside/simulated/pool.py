"""Which simulated nodes exist, which of them are alive, and whose turn it is to take a pod."""

from collections import deque
from ipaddress import IPv4Network

from trimtab.sandbox.inside.simulated import rules
from trimtab.sandbox.inside.simulated.views import Node, Pod

_NODE_ADDRESSES = 8192  # The start of the range is for nodes, and the rest for pods.


class NodePool:
    def __init__(self, names: list[str], addresses: str) -> None:
        self._range = IPv4Network(addresses)
        self._turns = deque(names)
        self._pods_addressed = 0
        self.addresses = {name: str(self._range[number]) for number, name in enumerate(names, 1)}
        self.pod_addresses: dict[str, list[str]] = {name: [] for name in names}
        self.registered: dict[str, Node] = {}
        self.cut: set[str] = set()
        self.stopped: set[str] = set()

    def is_connected(self, name: str) -> bool:
        """Whether this node's kubelet runs and can reach the API server."""
        return name not in self.cut and name not in self.stopped

    def is_alive(self, name: str) -> bool:
        return name in self.registered and self.is_connected(name)

    def choose(self, pod: Pod) -> str | None:
        for _ in range(len(self._turns)):
            name = self._turns[0]
            self._turns.rotate(-1)
            if self.is_alive(name) and rules.fits(pod, self.registered[name]):
                return name
        return None

    def new_pod_address(self, node: str) -> str:
        # Two million pods go by before an address is used again.
        offset = self._pods_addressed % (self._range.num_addresses - _NODE_ADDRESSES - 2)
        self._pods_addressed += 1
        address = str(self._range[_NODE_ADDRESSES + 1 + offset])
        self.pod_addresses[node].append(address)
        return address
