"""Talking to the Kubernetes API server. Knows none of our kinds."""

from trimtab.kube.api import Api, decode
from trimtab.kube.errors import ApiError, KubeError
from trimtab.kube.reflector import Reflector
from trimtab.kube.store import Index, Store
from trimtab.kube.transport import ApiRequest

__all__ = ["Api", "ApiError", "ApiRequest", "Index", "KubeError", "Reflector", "Store", "decode"]
