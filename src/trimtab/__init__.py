"""A Kubernetes operator for Ray and Numaflow that heals what it can and says why when it cannot."""

from trimtab import _compat

_compat.install()
