"""Stand-ins for other projects: CRDs that accept anything, and a thread that plays cert-manager."""

import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

_FOR_A_KUBERNETES_GROUP = {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"}


@contextmanager
def serving(kube, *resources):
    for resource in resources:
        version = {
            "name": resource.api_version.partition("/")[2],
            "served": True,
            "storage": True,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        }
        names = {"kind": resource.kind, "plural": resource.plural}
        kube.create(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": str(resource), "annotations": _FOR_A_KUBERNETES_GROUP},
                "spec": {
                    "group": resource.group,
                    "scope": "Namespaced" if resource.namespaced else "Cluster",
                    "names": names,
                    "versions": [version],
                },
            }
        )
    try:
        kube.wait_for_crds()
        yield
    finally:
        kube.kubectl("delete", "crd", *map(str, resources))


class Background:
    """Calls `sync` over and over in a thread, for as long as it is entered."""

    def __enter__(self):
        self._stopped, self._thread = threading.Event(), threading.Thread(target=self._run)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()

    def _run(self):
        while not self._stopped.wait(0.25):
            with suppress(AssertionError):  # Something was deleted meanwhile.
                self.sync()


class CertManager(Background):
    """Issues the Certificates of one namespace, which must have a single authority."""

    def __init__(self, kube):
        self._kube, self._authority = kube, None

    def sync(self):
        listed = self._kube.list("certificates")
        for certificate in sorted(listed, key=lambda each: not each["spec"].get("isCA")):
            ready = certificate.get("status", {}).get("conditions", [{}])[0]
            due = ready.get("observedGeneration") != certificate["metadata"]["generation"]
            if due and (self._authority or certificate["spec"].get("isCA")):
                self._issue(certificate)

    def _issue(self, certificate):
        metadata, spec = certificate["metadata"], certificate["spec"]
        marks = {
            "name": spec["secretName"],
            "labels": spec.get("secretTemplate", {}).get("labels", {}),
            "annotations": {"cert-manager.io/certificate-name": metadata["name"]},
        }
        data = {name: b64encode(pem).decode() for name, pem in self._sign(spec).items()}
        secret = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": marks}
        if self._kube.get("secrets", spec["secretName"]):
            self._kube.patch("secrets", spec["secretName"], secret | {"data": data})
        else:
            self._kube.create(secret | {"data": data})
        ready = {"type": "Ready", "status": "True", "observedGeneration": metadata["generation"]}
        status = {"revision": certificate.get("status", {}).get("revision", 0) + 1, "conditions": [ready]}
        self._kube.patch("certificates", f"{metadata['name']}/status", {"status": status})

    def _sign(self, spec):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        is_authority = spec.get("isCA", False)
        subject = x509.Name.from_rfc4514_string(f"CN={spec.get('commonName', 'ray')}")
        signer, issuer = (key, subject) if is_authority else (self._authority[0], self._authority[1].subject)
        builder = x509.CertificateBuilder(
            issuer_name=issuer,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(hours=1),
            not_valid_after=now + timedelta(days=1),
        ).add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        names = [x509.DNSName(name) for name in spec.get("dnsNames", ())]
        names += [x509.IPAddress(ip_address(address)) for address in spec.get("ipAddresses", ())]
        if names:
            builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
        signed = builder.sign(signer, hashes.SHA256())
        if is_authority:
            self._authority = key, signed
        return {
            "tls.crt": signed.public_bytes(Encoding.PEM),
            "tls.key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
            "ca.crt": self._authority[1].public_bytes(Encoding.PEM),
        }
