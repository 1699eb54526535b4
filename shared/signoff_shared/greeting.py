"""How a client without TLS knows its server, and then shows its token without giving it away.

Both ends know the token's hash. On each new connection the client sends a challenge, and goes on only if the
server answers it, which takes that hash. The two then share a key, and each call carries the token under a
mask that fits only that call, much as in SCRAM (RFC 5802). So a program that relays the connection learns no
token, and can neither repeat a call nor change one.

The stdio bridge imports this module, so it stays light.
"""

import hmac
import os
from dataclasses import dataclass, field
from hashlib import sha256, shake_256

from signoff_shared.codes import Code

PATH = "/greeting"
HEADER = "Signoff-Greeting"  # holds the challenge on the way in, and the answer on the way out
MASKED_HEADER = "Signoff-Masked"  # on a reply whose body is masked
SCHEME = "Signoff"  # of the Authorization header


def _mac(key: str, *words: str) -> str:
    return hmac.digest(key.encode(), "\n".join(words).encode(), "sha256").hex()


def _is_same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(), other.encode())


@dataclass(frozen=True)
class Call:
    """One request on a greeted connection. Each mask is undone by applying it again."""

    key: str = field(repr=False)
    number: int
    method: str
    target: str  # the path and query, from the server's root

    @property
    def hides_bodies(self) -> bool:
        """An operator's action, or its outcome, may hold a secret such as a new agent's token."""
        return self.method == "POST" and self.target.startswith("/api/")

    def mask_token(self, token: bytes, body_as_sent: bytes) -> bytes:
        return self._mask(token, "token", sha256(body_as_sent).hexdigest())

    def mask_request(self, body: bytes) -> bytes:
        return self._mask(body, "request") if self.hides_bodies else body

    def mask_reply(self, body: bytes) -> bytes:
        return self._mask(body, "reply")

    def _mask(self, data: bytes, *purpose: str) -> bytes:
        return masked(data, _mac(self.key, str(self.number), self.method, self.target, *purpose).encode())


def masked(data: bytes, key: bytes) -> bytes:
    """Hide data under a key that is used for nothing else, or show it again."""
    pad = shake_256(key).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(pad)).to_bytes(len(data))


@dataclass
class Greeting:
    """What both ends keep of a greeting."""

    id: str
    key: str = field(repr=False)
    last_call: int = 0

    @classmethod
    def of(cls, token_hash: str, challenge: str, id_: str) -> "Greeting":
        return cls(id_, _mac(token_hash, "key", challenge, id_))

    @property
    def answer(self) -> str:
        return f"{self.id} {_mac(self.key, 'answer')}"


def is_challenge_of(token_hash: str, challenge: str) -> bool:
    nonce, _, mac = challenge.partition(" ")
    return _is_same(mac, _mac(token_hash, "challenge", nonce))


class Unproven(Exception):
    """What answered the greeting did not prove itself. None of its words are passed on."""

    def __init__(self, url: str, status: int) -> None:
        self.code = {401: Code.CREDENTIAL_INVALID, 403: Code.FORBIDDEN_HOST}.get(
            status, Code.SERVER_UNREACHABLE
        )
        self.hint = self.code.action
        if self.code is Code.SERVER_UNREACHABLE:
            self.cause = (
                f"What answers at {url} (HTTP {status}) did not prove that it is your Signoff server."
            )
            self.hint = "Check SIGNOFF_URL and what holds that port. If you upgraded, restart the server."
        else:
            self.cause = f"{self.code.meaning} Or what answers at {url} is not your Signoff server."
        self.cause += " Nothing was sent."


class Visitor:
    """The client's end of one connection."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()
        self._token_hash = sha256(self._token).hexdigest()
        nonce = os.urandom(16).hex()
        self.challenge = f"{nonce} {_mac(self._token_hash, 'challenge', nonce)}"
        self._greeting: Greeting | None = None

    @property
    def knows_server(self) -> bool:
        return self._greeting is not None

    def check(self, url: str, status: int, answer: str) -> None:
        greeting = Greeting.of(self._token_hash, self.challenge, answer.partition(" ")[0])
        if not _is_same(answer, greeting.answer):
            raise Unproven(url, status)
        self._greeting = greeting

    def prepare(self, method: str, target: str, body: bytes) -> tuple[Call, str, bytes]:
        """The next call, with its Authorization header and its body as they are to be sent."""
        greeting = self._greeting
        if greeting is None:
            raise RuntimeError("a call was prepared before the server had proved itself")
        greeting.last_call += 1
        call = Call(greeting.key, greeting.last_call, method, target)
        body = call.mask_request(body)
        return call, f"{SCHEME} {greeting.id} {call.number} {call.mask_token(self._token, body).hex()}", body
