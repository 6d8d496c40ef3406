"""Short, stable digests. They end up in names and annotations, so their form must never change."""

import hashlib

import msgspec

_NAME_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"  # As in Kubernetes: no vowels, so no words.


def digest(*parts: object) -> bytes:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).digest()


def fingerprint(*parts: object) -> str:
    return digest(*parts)[:8].hex()


def name_suffix(*parts: object) -> str:
    return "".join(_NAME_ALPHABET[byte % len(_NAME_ALPHABET)] for byte in digest(*parts)[:5])
