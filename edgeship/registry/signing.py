"""Signatures in cosign's format: a small artifact under a tag of its own, so signing leaves the digest as it is."""

import base64
import json
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from edgeship.errors import EdgeshipError
from edgeship.registry import oci
from edgeship.registry.fetch import Release, open_release
from edgeship.registry.layout import Layout
from edgeship.registry.oci import Descriptor, Document, Store

PAYLOAD = "application/vnd.dev.cosign.simplesigning.v1+json"
IMAGE_CONFIG = "application/vnd.oci.image.config.v1+json"
SIGNATURE = "dev.cosignproject.cosign/signature"
PASSWORD = "EDGESHIP_KEY_PASSWORD"
ALGORITHM = ec.ECDSA(hashes.SHA256())
MOST_SIGNATURES = 100
MAKE_KEYS = "Make a pair with `openssl ecparam -name prime256v1 -genkey -noout -out key.pem` and `openssl ec -pubout`."


def signature_tag(digest: str) -> str:
    return digest.replace(":", "-") + ".sig"


def read_private_key(path: Path) -> ec.EllipticCurvePrivateKey:
    content = path.read_bytes()
    password = os.environ.get(PASSWORD, "").encode() if b"ENCRYPTED" in content else b""
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if isinstance(key := serialization.load_pem_private_key(content, password or None), ec.EllipticCurvePrivateKey):
            return key
    raise EdgeshipError(f"{path} is not an elliptic-curve private key in PEM, or {PASSWORD} is wrong. {MAKE_KEYS}")


def read_public_key(path: Path) -> ec.EllipticCurvePublicKey:
    with suppress(ValueError, UnsupportedAlgorithm):
        if isinstance(key := serialization.load_pem_public_key(path.read_bytes()), ec.EllipticCurvePublicKey):
            return key
    raise EdgeshipError(f"{path} is not an elliptic-curve public key in PEM. {MAKE_KEYS}")


def signatures(store: Store, digest: str) -> list[str]:
    content = store.manifest(signature_tag(digest))
    layers = Document.parse(content, store).layers if content else ()
    return [layer.annotations.get(SIGNATURE, "") for layer in islice(layers, MOST_SIGNATURES)]


def with_signature(known: list[str], digest: str, key: ec.EllipticCurvePrivateKey) -> list[str]:
    """Those of other keys stay, so that a fleet can move from one key to the next."""
    if _any_verifies(known, digest, key.public_key()):
        return known
    return [*known, base64.b64encode(key.sign(_payload(digest), ALGORITHM)).decode()]


def store_signatures(layout: Layout, digest: str, own: list[str]) -> Descriptor:
    layers = tuple(layout.add(_payload(digest), PAYLOAD, {SIGNATURE: signature}) for signature in own)
    config = {"architecture": "", "os": "", "rootfs": {"type": "layers", "diff_ids": [each.digest for each in layers]}}
    stored = layout.add(json.dumps(config).encode(), IMAGE_CONFIG)
    manifest = Document(schema_version=2, media_type=oci.MANIFEST, config=stored, layers=layers)
    layout.tag(signature_tag(digest), descriptor := layout.add(manifest.encode(), oci.MANIFEST))
    return descriptor


def sign_folder(folder: Path, key: Path) -> str:
    """Returns the digest that was signed."""
    with open_release(str(folder.absolute())) as release:
        own = with_signature(signatures(release.store, release.digest), release.digest, read_private_key(key))
    store_signatures(Layout(folder), release.digest, own)
    return release.digest


def check_signature(release: Release, public_key: Path) -> None:
    key, known = read_public_key(public_key), signatures(release.store, release.digest)
    if not _any_verifies(known, release.digest, key):
        fault = "is not signed with the key" if known else "is not signed, and this device trusts only the key"
        raise EdgeshipError(f"The release {release.digest[:19]} in {release.store} {fault} {public_key}.")


def _payload(digest: str) -> bytes:
    """It names no repository, so a signature holds in every mirror and folder."""
    critical = {
        "identity": {"docker-reference": "edgeship"},
        "image": {"docker-manifest-digest": digest},
        "type": "cosign container image signature",
    }
    return json.dumps({"critical": critical, "optional": None}, separators=(",", ":")).encode()


def _any_verifies(known: list[str], digest: str, key: ec.EllipticCurvePublicKey) -> bool:
    for signature in known:
        with suppress(InvalidSignature, ValueError):
            key.verify(base64.b64decode(signature), _payload(digest), ALGORITHM)
            return True
    return False
