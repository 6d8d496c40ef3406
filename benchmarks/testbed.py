"""One contender on a fresh control plane with simulated nodes, and the gauges that watch it."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import yaml

from tests.support.audit import Audit
from tests.support.kube import Kube
from tests.support.operator import ACCOUNT, NAMESPACE, install, new_token
from tests.support.waiting import eventually
from trimtab.client import connect
from trimtab.kube.api import Api
from trimtab.sandbox import Options, Sandbox

NODES = 100
READS = ("get", "list", "watch")

Figures = dict[str, float]


@dataclass(frozen=True)
class Contender:
    name: str
    command: Sequence[str] = ()
    """Empty for the floor. It must take KubeRay's flags for its ports and its Lease."""
    crds: Path | None = None
    is_peer: bool = False
    """A peer has every right, since ours may not be the ones that it needs."""


FLOOR = Contender("floor")
TRIMTAB = Contender("trimtab", (sys.executable, "-m", "trimtab", "run"))


@dataclass
class Testbed:
    contender: Contender
    box: Sandbox
    user: Api
    """An administrator, who submits the work and watches it."""
    account: Api
    """The operator's own account. The floor uses it too, so that both pay for authorisation and auditing."""
    process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self.process = start_operator(self.box, self.contender)

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait()

    def cpu_seconds(self) -> float:
        fields = self._proc("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        return int(self._proc("status").split("VmHWM:")[1].split()[0]) / 1024

    async def settle(self, timeout: float = 120) -> None:
        """Waits until the operator is almost idle, so that its follow-up work is counted too."""
        deadline = time.monotonic() + timeout
        while self.process and time.monotonic() < deadline:
            before = self.cpu_seconds()
            await asyncio.sleep(6)
            if self.cpu_seconds() - before < 0.1:
                return

    @contextmanager
    def costs(self, figures: Figures) -> Iterator[Audit]:
        audit, process = Audit(self.box), self.process
        before = self.cpu_seconds() if process else 0
        yield audit
        calls = audit.calls()
        requests = [each for each in calls if each.resource != "leases"]
        figures["writes"] = sum(each.verb not in READS for each in requests)
        figures |= Counter({"get": 0, "list": 0}) | Counter(
            each.verb for each in requests if each.verb != "watch"
        )
        if self.process:
            figures["CPU s"] = self.cpu_seconds() - (before if self.process is process else 0)
            figures["peak MiB"] = self.peak_mib()
            renewals = [each.at for each in calls if each.resource == "leases" and each.verb not in READS]
            figures["lease gap s"] = max((b - a for a, b in pairwise(renewals)), default=0)

    def _proc(self, name: str) -> str:
        assert self.process and self.process.poll() is None, f"{self.contender.name} has exited"
        return Path(f"/proc/{self.process.pid}/{name}").read_text()


@asynccontextmanager
async def new_testbed(contender: Contender) -> AsyncIterator[Testbed]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="trimtab-bench-")))
        box = await asyncio.to_thread(Sandbox.start, folder, Options(simulated_nodes=NODES, audit=True))
        stack.enter_context(box)
        install_for(box, contender)
        user, account = [
            (await stack.enter_async_context(connect(str(path), None))).api
            for path in (box.kubeconfig, folder / "account")
        ]
        testbed = Testbed(contender, box, user, account)
        stack.callback(testbed.stop)
        if contender.command:
            testbed.start()
            eventually(lambda: Kube(box, NAMESPACE).list("leases"))
            await asyncio.sleep(2)
        yield testbed


def install_for(box: Sandbox, contender: Contender) -> None:
    kube = Kube(box)
    install(box, crds=contender.crds is None)
    if contender.crds:
        kube.kubectl("create", "-f", contender.crds)
        kube.wait_for_crds()
    if contender.is_peer:
        subject = f"--serviceaccount={NAMESPACE}:{ACCOUNT}"
        kube.kubectl("create", "clusterrolebinding", "peer", "--clusterrole=cluster-admin", subject)
    token = new_token(box)
    for name, source in (("account", box.kubeconfig), ("inner-account", box.inner_kubeconfig)):
        config = yaml.safe_load(source.read_text())
        config["users"][0]["user"] = {"token": token}
        (box.directory / name).write_text(yaml.safe_dump(config))


def start_operator(box: Sandbox, contender: Contender) -> subprocess.Popen[bytes]:
    flags = ("--metrics-addr=0", "--health-probe-bind-address=0", f"--leader-election-namespace={NAMESPACE}")
    env = os.environ | {"KUBECONFIG": str(box.directory / "inner-account")}
    with (box.directory / "operator.log").open("a") as log:
        return subprocess.Popen(box.command([*contender.command, *flags]), env=env, stdout=log, stderr=log)
