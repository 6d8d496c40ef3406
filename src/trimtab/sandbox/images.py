"""What each image name stands for.

An image here is a skeleton: a few files, a user and a PATH. Its programs come from read-only mounts that
every container has: the host's system folders, the cache, and the folders of the extra images.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import msgspec

from trimtab.sandbox.options import RAY_VERSION

PAUSE = "sandbox/pause:1"
# Not all of /usr, because manifests mount files below /usr/local.
HOST_FOLDERS = (
    *(f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib64", "libexec", "share")),
    "/etc/alternatives",
)
_PATH = "/usr/local/bin:/usr/sbin:/usr/bin"
_REDIS_ENTRYPOINT = b"""\
#!/bin/sh
case $1 in -* | *.conf) set -- redis-server "$@" ;; esac
exec "$@"
"""


class Reference(msgspec.Struct, frozen=True):
    """An image's name as a registry sees it: with no host, and with the implied `library/` dropped."""

    repository: str
    tag: str | None = None

    @classmethod
    def parse(cls, image: str) -> Self:
        host, slash, rest = image.partition("/")
        if slash and (host == "localhost" or "." in host or ":" in host):
            image = rest
        repository, _, tag = image.partition(":")
        return cls(repository.removeprefix("library/"), tag or None)

    def covers(self, other: "Reference") -> bool:
        """A name without a tag stands for all of its tags."""
        return self.repository == other.repository and self.tag in (None, other.tag)


class Retag(msgspec.Struct, frozen=True):
    image: Reference
    to: Reference


@dataclass(frozen=True, kw_only=True)
class Image:
    command: Sequence[str] = ()
    entrypoint: Sequence[str] = ()
    path: str = _PATH
    environment: Sequence[str] = ()
    user: str = ""
    working_directory: str = "/"
    files: Mapping[str, bytes] = field(default_factory=dict)
    links: Mapping[str, str] = field(default_factory=dict)


def follow_retags(reference: Reference, retags: Iterable[Retag]) -> tuple[Reference, int]:
    """The image whose content a tag has now, and the number of times that the tag has been moved."""
    moves = [retag.to for retag in retags if retag.image.covers(reference)]
    if not moves:
        return reference, 0
    return Reference(moves[-1].repository, moves[-1].tag or reference.tag), len(moves)


def extra_folder(reference: Reference, extras: Mapping[str, str]) -> Path | None:
    """The folder that the user gave for this image. A name with a tag wins over one without."""
    names = [name for name in extras if Reference.parse(name).covers(reference)]
    return Path(extras[max(names, key=lambda name: bool(Reference.parse(name).tag))]) if names else None


def ray_version(reference: Reference) -> str | None:
    version = (reference.tag or "").partition("-")[0]
    return version if reference.repository == "rayproject/ray" and RAY_VERSION.fullmatch(version) else None


def pause(static_busybox: bytes) -> Image:
    # containerd gives this container none of the shared mounts.
    return Image(entrypoint=("/busybox", "sleep", "2147483647"), files={"busybox": static_busybox})


def busybox(static_busybox: bytes, applets: Iterable[str]) -> Image:
    # Debian's BusyBox crashes on `wget -T`, so that name is left to GNU's.
    linked = sorted(set(applets) - {"busybox", "wget"})
    return Image(
        command=("sh",),
        files={"usr/local/bin/busybox": static_busybox},
        links={f"usr/local/bin/{applet}": "busybox" for applet in linked},
    )


def ray(environment: Path) -> Image:
    return Image(
        command=("/bin/bash",),
        path=f"{environment}/bin:{_PATH}",
        environment=("HOME=/home/ray", "LANG=C.UTF-8", "LC_ALL=C.UTF-8"),
        user="1000",
        working_directory="/home/ray",
        links={"home/ray/anaconda3": str(environment)},
    )


def redis(prefix: Path) -> Image:
    # The official image is built with protected mode off. A later argument or file can turn it on again.
    server = f"""\
#!/bin/sh
case $1 in
  '' | -*) exec "{prefix}/bin/redis-server" --protected-mode no "$@" ;;
  *) exec "{prefix}/bin/redis-server" "$@" ;;
esac
"""
    return Image(
        entrypoint=("docker-entrypoint.sh",),
        command=("redis-server",),
        path=f"{_PATH}:{prefix}/bin",
        working_directory="/data",
        files={
            "usr/local/bin/docker-entrypoint.sh": _REDIS_ENTRYPOINT,
            "usr/local/bin/redis-server": server.encode(),
        },
        links={"usr/local/bin/redis-cli": f"{prefix}/bin/redis-cli"},
    )


def from_folder(folder: Path, *, has_entrypoint: bool, rooted: Iterable[str] = (), user: str = "") -> Image:
    """An image of the user's programs. `rooted` are the files in `folder/rootfs`, which go at its root."""
    links = {path: str(folder / "rootfs" / path) for path in rooted}
    if any(path.startswith("bin/") for path in links):  # This takes the place of the host's /bin.
        links = {"bin/sh": "/usr/bin/sh", "bin/bash": "/usr/bin/bash"} | links
    return Image(
        links=links,
        user=user,
        entrypoint=(str(folder / "entrypoint"),) if has_entrypoint else (),
        command=() if has_entrypoint else ("sh",),
        path=f"{folder}:{folder}/bin:{_PATH}",
    )
