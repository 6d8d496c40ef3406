"""The image registry that every node pulls from. It runs on the host's side, where it can install."""

import contextlib
import subprocess
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec
from aiohttp import web

from trimtab.sandbox import images, oci
from trimtab.sandbox.errors import SandboxError
from trimtab.sandbox.images import Image, Reference
from trimtab.sandbox.install import conda, ray, system
from trimtab.sandbox.install.cache import Cache
from trimtab.sandbox.layout import REGISTRY_SOCKET, Blueprint


class Registry:
    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint = blueprint
        self._cache = Cache(Path(blueprint.cache))
        self._blobs: dict[str, oci.Blob] = {}

    async def get(self, request: web.Request) -> web.Response:
        name, wanted = request.match_info["name"], request.match_info["wanted"]
        if wanted.startswith("sha256:"):
            blob = self._blobs.get(wanted)
        else:
            blob = await self._manifest(Reference(name.removeprefix("library/"), wanted))
        if blob is None:
            raise web.HTTPNotFound
        headers = {"Docker-Content-Digest": blob.digest}
        return web.Response(body=blob.data, content_type=blob.media_type, headers=headers)

    async def _manifest(self, reference: Reference) -> oci.Blob | None:
        try:
            blobs = await self._parts(reference)
        except ray.NoSuchRay:
            return None
        except SandboxError as error:
            # The status line is the only part of a refusal that reaches the pod's events.
            reason = " ".join(str(error).encode("ascii", "ignore").decode().split())
            raise web.HTTPFailedDependency(reason=reason[:400]) from None
        self._blobs.update((blob.digest, blob) for blob in blobs)
        return blobs[0] if blobs else None

    async def _parts(self, reference: Reference) -> tuple[oci.Blob, ...]:
        path = self._blueprint.layout.retags
        retags = msgspec.json.Decoder(images.Retag).decode_lines(path.read_bytes()) if path.exists() else []
        content, moves = images.follow_retags(reference, retags)
        if (folder := images.extra_folder(content, self._blueprint.images)) and oci.is_layout(folder):
            return oci.read_layout(folder)
        image = await self._image(content)
        return oci.build(image, f"{reference.repository}:{reference.tag}#{moves}") if image else ()

    async def _image(self, reference: Reference) -> Image | None:
        if folder := images.extra_folder(reference, self._blueprint.images):
            root = folder / "rootfs"
            rooted = sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())
            user = (folder / "user").read_text().strip() if (folder / "user").is_file() else ""
            has_entrypoint = (folder / "entrypoint").is_file()
            return images.from_folder(folder, has_entrypoint=has_entrypoint, rooted=rooted, user=user)
        if version := images.ray_version(reference):
            return images.ray(await ray.install(self._cache, version))
        if reference.repository == "redis":
            return images.redis(await conda.REDIS.install(self._cache))
        if reference.repository == "busybox":
            applets = subprocess.check_output([_busybox(), "--list"], text=True).split()
            return images.busybox(_busybox().read_bytes(), applets)
        if reference == Reference.parse(images.PAUSE):
            return images.pause(_busybox().read_bytes())
        return None


def _busybox() -> Path:
    if (path := system.find("busybox")) is None:
        raise SandboxError("the host no longer has a static BusyBox")
    return path


@contextlib.asynccontextmanager
async def serving(blueprint: Blueprint) -> AsyncIterator[None]:
    application = web.Application()
    application.router.add_get("/v2/{name:.+}/{kind:manifests|blobs}/{wanted}", Registry(blueprint).get)
    runner = web.AppRunner(application, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.UnixSite(runner, REGISTRY_SOCKET).start()
        yield
    finally:
        await runner.cleanup()
