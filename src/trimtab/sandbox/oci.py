"""The blobs of an OCI image: made from an `Image`, always with the same digests, or read from a folder."""

import hashlib
import io
import json
import tarfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from trimtab.sandbox.config.network import NSSWITCH_CONF
from trimtab.sandbox.errors import SandboxError
from trimtab.sandbox.images import Image

_FOLDERS = {
    **dict.fromkeys(("etc", "home", "root", "run", "usr", "usr/local", "usr/local/bin", "var"), 0o755),
    **dict.fromkeys(("tmp", "var/tmp", "data"), 0o1777),
    "home/ray": 0o755,
}
_LINKS = {name: f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")} | {"var/run": "../run"}
_FILES = {
    "etc/passwd": b"root:x:0:0::/root:/bin/bash\nray:x:1000:100::/home/ray:/bin/bash\n",
    "etc/group": b"root:x:0:\nusers:x:100:\n",
    "etc/nsswitch.conf": NSSWITCH_CONF.encode(),
}


@dataclass(frozen=True)
class Blob:
    media_type: str
    data: bytes

    @property
    def digest(self) -> str:
        return f"sha256:{hashlib.sha256(self.data).hexdigest()}"

    @property
    def descriptor(self) -> dict[str, object]:
        return {"mediaType": self.media_type, "digest": self.digest, "size": len(self.data)}


def build(image: Image, identity: str) -> tuple[Blob, Blob, Blob]:
    """The manifest, configuration and layer. Each `identity` gives another manifest digest."""
    layer = Blob("application/vnd.oci.image.layer.v1.tar", _layer(image))
    settings = {
        "Entrypoint": image.entrypoint,
        "Cmd": image.command,
        "Env": [f"PATH={image.path}", *image.environment],
        "User": image.user,
        "WorkingDir": image.working_directory,
        "Labels": {"sandbox.trimtab/identity": identity},
    }
    rootfs = {"type": "layers", "diff_ids": [layer.digest]}
    description = {"architecture": "amd64", "os": "linux", "config": settings, "rootfs": rootfs}
    config = Blob("application/vnd.oci.image.config.v1+json", json.dumps(description).encode())
    kind = "application/vnd.oci.image.manifest.v1+json"
    parts = {"config": config.descriptor, "layers": [layer.descriptor]}
    manifest = {"schemaVersion": 2, "mediaType": kind, **parts}
    return Blob(kind, json.dumps(manifest).encode()), config, layer


def is_layout(folder: Path) -> bool:
    return (folder / "oci-layout").is_file()


def read_layout(folder: Path) -> tuple[Blob, ...]:
    """Reads the blobs of the one image in an OCI layout, such as `buildah push IMAGE oci:FOLDER` writes."""

    def blob(descriptor: dict[str, str]) -> Blob:
        path = folder.joinpath("blobs", *descriptor["digest"].split(":"))
        return Blob(descriptor["mediaType"], path.read_bytes())

    try:
        (only,) = json.loads((folder / "index.json").read_bytes())["manifests"]
        parts = json.loads((manifest := blob(only)).data)
        return manifest, *map(blob, (parts["config"], *parts["layers"]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SandboxError(f"{folder} is not an OCI layout with exactly one image: {error!r}") from error


def _layer(image: Image) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        parents = {str(parent) for name in image.links for parent in PurePosixPath(name).parents[:-1]}
        for name, mode in (_FOLDERS | dict.fromkeys(sorted(parents - _FOLDERS.keys()), 0o755)).items():
            tar.addfile(_entry(name, tarfile.DIRTYPE, mode))
        for name, content in {**_FILES, **image.files}.items():
            entry = _entry(name, tarfile.REGTYPE, 0o644 if name in _FILES else 0o755)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
        usual = {name: target for name, target in _LINKS.items() if name not in parents}
        for name, target in {**usual, **image.links}.items():
            entry = _entry(name, tarfile.SYMTYPE, 0o777)
            entry.linkname = target
            tar.addfile(entry)
    return archive.getvalue()


def _entry(name: str, kind: bytes, mode: int) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode = kind, mode
    if name.startswith("home/ray"):
        entry.uid, entry.gid = 1000, 100
    return entry
