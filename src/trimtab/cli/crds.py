"""`trimtab crds`: the CustomResourceDefinitions."""

import sys
from collections.abc import Iterable

import yaml

from trimtab.cli.common import Workloads, families
from trimtab.client.catalogue import BY_FAMILY
from trimtab.install.family import Family


class _WithoutAnchors(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def command(workloads: Workloads = Family.RAY.value) -> None:
    """Print the CRDs. Install them with: trimtab crds | kubectl apply -f -"""
    print_documents(entry.crd() for family in families(workloads) for entry in BY_FAMILY[family])


def print_documents(documents: Iterable[object]) -> None:
    yaml.dump_all(list(documents), sys.stdout, _WithoutAnchors, sort_keys=False, explicit_start=True)
