"""A typed look at a user's pod template: only the fields that we read or add to.

Pods are built from the raw template. This view exists to check the types of those fields first.
"""

from trimtab.model.meta import Json, Part
from trimtab.model.quantity import Quantity


class Resources(Part, frozen=True):
    limits: dict[str, Quantity] = {}
    requests: dict[str, Quantity] = {}


class SecretKeyRef(Part, frozen=True):
    key: str
    name: str = ""


class EnvSource(Part, frozen=True):
    secret_key_ref: SecretKeyRef | None = None


class EnvVar(Part, frozen=True):
    name: str
    value: str = ""
    value_from: EnvSource | None = None


class ContainerPort(Part, frozen=True):
    container_port: int
    name: str = ""


class VolumeMount(Part, frozen=True):
    name: str
    mount_path: str


class ContainerTemplate(Part, frozen=True):
    name: str = ""
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[EnvVar, ...] = ()
    env_from: tuple[Json, ...] = ()
    ports: tuple[ContainerPort, ...] = ()
    resources: Resources = Resources()
    volume_mounts: tuple[VolumeMount, ...] = ()

    def variable(self, name: str) -> EnvVar | None:
        return next((variable for variable in reversed(self.env) if variable.name == name), None)


class Volume(Part, frozen=True):
    name: str


class Toleration(Part, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class TemplateSpec(Part, frozen=True):
    containers: tuple[ContainerTemplate, ...] = ()
    init_containers: tuple[ContainerTemplate, ...] = ()
    volumes: tuple[Volume, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    node_name: str = ""
    restart_policy: str = ""
    service_account_name: str = ""
    host_network: bool = False


class TemplateMeta(Part, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()


class Template(Part, frozen=True, forbid_unknown_fields=True):
    metadata: TemplateMeta = TemplateMeta()
    spec: TemplateSpec = TemplateSpec()
