"""Trimtab for programs: what the commands do, with the caller's own Kubernetes credentials.

    async with connect() as client:
        for each in (await client.list_fleet()).objects:
            if not each.ready:
                print((await client.explain(each.kind, each.name, each.namespace)).cause.summary)

The names in `__all__` are public. Nothing here prints, and every failure is a `ClientError`.
"""

from trimtab.client.api import Client, connect
from trimtab.client.causes import CauseInfo
from trimtab.client.errors import ClientError
from trimtab.client.explain import Explanation
from trimtab.client.fleet import Fleet, Summary
from trimtab.client.handback import Handback
from trimtab.install.family import Family

__all__ = [
    "CauseInfo",
    "Client",
    "ClientError",
    "Explanation",
    "Family",
    "Fleet",
    "Handback",
    "Summary",
    "connect",
]
