"""`trimtab crds`: the CustomResourceDefinitions."""

import sys

import yaml

from trimtab.cli.catalogue import KINDS


class _WithoutAnchors(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def command() -> None:
    """Print the CRDs. Install them with: trimtab crds | kubectl apply -f -"""
    crds = [entry.crd() for entry in KINDS]
    yaml.dump_all(crds, sys.stdout, _WithoutAnchors, sort_keys=False, explicit_start=True)
