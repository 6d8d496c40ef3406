"""Views of Kubernetes objects, their schemas, and validation. Nothing here does I/O."""

from trimtab.model.core import EVENT, NODE, OUT_OF_SERVICE, SECRET, SERVICE, Custom, Event, Node, Service
from trimtab.model.digest import fingerprint, name_suffix
from trimtab.model.duration import parse_duration
from trimtab.model.meta import Json, Key, Meta, Part, Resource, View, as_datetime, moment, seconds, timestamp
from trimtab.model.pod import POD, Container, ContainerStatus, Pod
from trimtab.model.text import clean, some
from trimtab.model.validation import DNS_1035_LABEL, DNS_1123_LABEL, InvalidSpec, Problem

__all__ = [
    "DNS_1035_LABEL",
    "DNS_1123_LABEL",
    "EVENT",
    "NODE",
    "OUT_OF_SERVICE",
    "POD",
    "SECRET",
    "SERVICE",
    "Container",
    "ContainerStatus",
    "Custom",
    "Event",
    "InvalidSpec",
    "Json",
    "Key",
    "Meta",
    "Node",
    "Part",
    "Pod",
    "Problem",
    "Resource",
    "Service",
    "View",
    "as_datetime",
    "clean",
    "fingerprint",
    "moment",
    "name_suffix",
    "parse_duration",
    "seconds",
    "some",
    "timestamp",
]
