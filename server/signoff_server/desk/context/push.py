"""What Web Push rests on: this server's VAPID key, and the check of a browser's subscription."""

import json
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.files import write_private
from signoff_shared.home import Home

# The origins of the browsers' push services. The server posts to no other, whatever a browser asks.
PUSH_SERVICES = [
    r"https://[a-z0-9-]+\.push\.apple\.com",
    r"https://fcm\.googleapis\.com",
    r"https://jmt[0-9]+\.google\.com",  # Chrome gives these too
    r"https://updates\.push\.services\.mozilla\.com",
    r"https://[a-z0-9-]+\.notify\.windows\.com",
]
_PATH = r"/[A-Za-z0-9._~%:/?=&+-]{1,2000}"
_AUTH_BYTES = 16


@dataclass(frozen=True)
class Subscription:
    origin: str
    endpoint: str = field(repr=False)
    p256dh: bytes = field(repr=False)
    auth: bytes = field(repr=False)


def check_subscription(endpoint: str, p256dh: str, auth: str) -> Subscription:
    """The keys are in base64url, as a browser gives them."""
    if not (known := re.fullmatch(f"({'|'.join(PUSH_SERVICES)}){_PATH}", endpoint)):
        raise Refusal(
            Code.INVALID_ARGUMENT,
            "This browser's push service is not Apple's, Google's, Mozilla's or Microsoft's.",
            hint="Use Safari, Chrome, Firefox or Edge, or get alerts through alerts.urls in config.toml.",
        )
    try:
        point, secret = _decoded(p256dh), _decoded(auth)
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
        if len(secret) == _AUTH_BYTES and point[0] == 4:  # RFC 8291 wants the point uncompressed
            return Subscription(known[1], endpoint, point, secret)
    except ValueError:
        pass
    cause = "This browser's push keys cannot be used."
    raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Turn its alerts off, and on again.")


def vapid_public_key(home: Home) -> str:
    """What a browser subscribes with. The key is made when it is first asked for."""
    if not home.push_key_file.exists():
        secret = ec.generate_private_key(ec.SECP256R1()).private_numbers().private_value
        try:
            write_private(home.push_key_file, json.dumps({"p256_private_key": f"{secret:064x}"}))
        except OSError as error:
            cause = f"{home.push_key_file} cannot be written: {error.strerror}."
            raise Refusal(Code.BAD_SETUP, cause, hint="Free some space on that disk.") from None
    point = vapid_key(home).public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return urlsafe_b64encode(point).rstrip(b"=").decode()


def vapid_key(home: Home) -> ec.EllipticCurvePrivateKey:
    """A damaged one is not replaced, since a new key ends every subscription."""
    try:
        secret = json.loads(home.push_key_file.read_bytes())["p256_private_key"]
        return ec.derive_private_key(int(secret, 16), ec.SECP256R1())
    except (OSError, ValueError, KeyError, TypeError) as error:
        why = error.strerror if isinstance(error, OSError) else "it is damaged"
        raise Refusal(
            Code.BAD_SETUP,
            f"{home.push_key_file} cannot be read: {why}.",
            hint="Put your copy back. Or delete it, and turn alerts on again on each phone.",
        ) from None


def _decoded(text: str) -> bytes:
    return urlsafe_b64decode(text + "==")
