"""A local Kubernetes for the demo, the tests and the benchmarks. See docs/reference/sandbox.md."""

from trimtab.sandbox.errors import SandboxError, SandboxUnavailable
from trimtab.sandbox.handle import Sandbox
from trimtab.sandbox.options import Options

__all__ = ["Options", "Sandbox", "SandboxError", "SandboxUnavailable"]
