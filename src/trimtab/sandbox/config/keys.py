"""A fresh certificate authority, serving certificate and ServiceAccount signing key."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from trimtab.sandbox import addresses

_AUTHORITY = x509.Name.from_rfc4514_string("CN=trimtab-sandbox")
_SERVER = x509.Name.from_rfc4514_string("CN=kube-apiserver")
_HOSTS = ("localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc")


def generate() -> dict[str, str]:
    """PEM text by file name. The extensions are those that Python 3.13's strict checks demand."""
    authority_key, server_key, account_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    authority = (
        _certificate(_AUTHORITY, authority_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    hosts = (*_HOSTS, "kubernetes.default.svc.cluster.local")
    ips = map(ip_address, (addresses.LOOPBACK, addresses.HUB, addresses.API_SERVICE))
    names = [*map(x509.DNSName, hosts), *map(x509.IPAddress, ips)]
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key())
    server = (
        _certificate(_SERVER, server_key)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(issuer, critical=False)
    )
    return {
        "ca.crt": authority.sign(authority_key, hashes.SHA256()).public_bytes(Encoding.PEM).decode(),
        "api.crt": server.sign(authority_key, hashes.SHA256()).public_bytes(Encoding.PEM).decode(),
        "api.key": _pem(server_key),
        "accounts.key": _pem(account_key),
    }


def _certificate(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=_AUTHORITY,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + timedelta(days=365),
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _pem(key: ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()
