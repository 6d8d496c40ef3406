"""Where the API server is and who we are, from a kubeconfig or from inside a pod.

The official client does the reading, exec plugins included. It blocks, so it runs in a thread.
"""

import asyncio
import os
import ssl
import time
from dataclasses import dataclass
from pathlib import Path

from kubernetes import config
from kubernetes.client.configuration import Configuration
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from trimtab.kube.errors import CredentialsError

POD_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
RELOAD_SECONDS = 60
"""How often a token file or exec plugin is consulted again. A 401 does it at once."""


@dataclass(frozen=True, slots=True)
class Access:
    server: str
    tls: ssl.SSLContext
    authorization: str | None
    namespace: str
    server_name: str | None = None
    proxy: str | None = None


class Credentials:
    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self._kubeconfig, self._context = kubeconfig or os.environ.get("KUBECONFIG"), context
        self._access: Access | None = None
        self._loaded_at = 0.0
        self._loading: asyncio.Task[Access] | None = None
        self._tls: tuple[object, ssl.SSLContext] | None = None

    async def get(self) -> Access:
        due = self._access is None or time.monotonic() - self._loaded_at > RELOAD_SECONDS
        if due and self._loading is None:
            self._loading = asyncio.create_task(self._reload())
            self._loading.add_done_callback(lambda task: task.cancelled() or task.exception())
        if self._access is not None:
            # A slow or failing plugin must not hold up requests while the last token still works.
            return self._access
        assert self._loading is not None
        return await asyncio.shield(self._loading)

    def reject(self, access: Access) -> None:
        """Has the credentials loaded again, because the API server no longer accepts them."""
        if self._access is access:
            self._access = None

    async def _reload(self) -> Access:
        try:
            self._access = await asyncio.to_thread(self._load)
            return self._access
        except CredentialsError:
            raise
        except Exception as error:  # The client library raises whatever a malformed file leads it to.
            raise CredentialsError(f"cannot load Kubernetes credentials: {error}") from error
        finally:
            self._loaded_at, self._loading = time.monotonic(), None

    def _load(self) -> Access:
        settings = Configuration()
        settings.proxy = None
        if self._kubeconfig is None and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(settings, try_refresh_token=False)
            namespace = POD_NAMESPACE_FILE.read_text().strip()
        else:
            namespace = self._load_kubeconfig(settings)
        return Access(
            server=settings.host.rstrip("/"),
            tls=self._tls_context(settings),
            authorization=settings.api_key.get("BearerToken") or settings.api_key.get("authorization"),
            namespace=namespace,
            server_name=settings.tls_server_name,
            proxy=settings.proxy,
        )

    def _load_kubeconfig(self, settings: Configuration) -> str:
        paths = self._kubeconfig or "~/.kube/config"
        merger = KubeConfigMerger(paths)
        merged = merger.config
        if merged is None:
            raise CredentialsError(f"no kubeconfig at {paths}: set KUBECONFIG, or run inside a pod")
        # Of several files, kubectl obeys the first that names a context. The library would take the last.
        named = (file.get("current-context") for file in merger.config_files.values())
        active = self._context or next(filter(None, named), None)
        loader = KubeConfigLoader(merged, active_context=active, config_base_path=None)
        loader.load_and_set(settings)
        context = loader.current_context["context"]
        user = merged["users"].get_with_name(context.get("user"), safe=True) if "users" in merged else None
        if user and "exec" in user["user"] and not (settings.api_key or settings.cert_file):
            # The library only logs a plugin's failure, and would carry on anonymously.
            raise CredentialsError(f"the exec plugin {user['user']['exec']['command']!r} gave no credentials")
        return str(context.get("namespace") or "default")

    def _tls_context(self, settings: Configuration) -> ssl.SSLContext:
        """The TLS context. Connections are pooled by it, so it is kept until a certificate changes."""
        files = (settings.ssl_ca_cert, settings.cert_file, settings.key_file)
        identity = (settings.verify_ssl, *(file and Path(file).read_bytes() for file in files))
        if self._tls is None or self._tls[0] != identity:
            context = ssl.create_default_context(cafile=settings.ssl_ca_cert)
            # Python 3.13 turned this on, and the CAs of many long-lived clusters fail it.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if not settings.verify_ssl:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            if settings.cert_file:
                context.load_cert_chain(settings.cert_file, settings.key_file)
            self._tls = (identity, context)
        return self._tls[1]
