"""`trimtab crds`: the CustomResourceDefinitions."""

import sys

import yaml

from trimtab.ray.api import cluster


class _WithoutAnchors(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def command() -> None:
    """Print the CRDs. Install them with: trimtab crds | kubectl apply -f -"""
    yaml.dump_all([cluster.crd()], sys.stdout, _WithoutAnchors, sort_keys=False, explicit_start=True)
