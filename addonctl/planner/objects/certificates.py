"""Which certificates and private keys belong together."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_BLOCK = re.compile(r"-----BEGIN ([A-Z ]+)-----[^-]+-----END \1-----")


@dataclass(frozen=True, slots=True)
class Material:
    """What the PEM blocks of one text hold."""

    # Public keys and key identifiers. A certificate shares one with its private key, and one with its issuer.
    links: frozenset[bytes] = frozenset()
    # The subject and the issuer of each certificate.
    names: frozenset[tuple[str, str]] = frozenset()
    # The public halves of its private keys, and the public keys of its certificate authorities.
    private_keys: frozenset[bytes] = frozenset()
    authorities: frozenset[bytes] = frozenset()
    # The host names and addresses that its certificates are for.
    hosts: frozenset[str] = frozenset()


def material(text: str) -> Material:
    """A block that cannot be read is left out."""
    found = []
    for block in _BLOCK.finditer(text):
        with suppress(Exception):
            pem = re.sub(r"(?m)^[ \t]+", "", block[0]).encode()
            found.append(_certificate(pem) if block[1] == "CERTIFICATE" else _private_key(pem))
    return Material(*(frozenset().union(*(getattr(each, name) for each in found)) for name in Material.__slots__))


def _certificate(pem: bytes) -> Material:
    # Imported on first use: few charts generate certificates.
    from cryptography import x509

    parsed = x509.load_pem_x509_certificate(pem)
    key, extensions = _der(parsed.public_key()), [each.value for each in parsed.extensions]
    identifiers = (x509.SubjectKeyIdentifier, x509.AuthorityKeyIdentifier)
    links = {each.key_identifier for each in extensions if isinstance(each, identifiers) and each.key_identifier}
    signs = any(isinstance(each, x509.BasicConstraints) and each.ca for each in extensions)
    names = parsed.subject.rfc4514_string(), parsed.issuer.rfc4514_string()
    hosts = {str(name.value) for each in extensions if isinstance(each, x509.SubjectAlternativeName) for name in each}
    authorities = frozenset({key} if signs else ())
    return Material(frozenset({key, *links}), frozenset({names}), authorities=authorities, hosts=frozenset(hosts))


def _private_key(pem: bytes) -> Material:
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    # The key is never used, so it need not be checked, which is slow.
    keys = frozenset({_der(load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True).public_key())})
    return Material(keys, private_keys=keys)


def _der(public_key: Any) -> bytes:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    return bytes(public_key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
