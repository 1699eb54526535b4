"""Who is signed in, and the challenges that their passkeys answer.

It is all in memory, so a phone can sign in and halt while the store is down. A restart signs everyone out.
"""

import hmac
import secrets
from dataclasses import dataclass

from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import PairedPhone
from signoff_shared.api.actions import AnyAction, Signed, Statement
from signoff_shared.api.phones import Assertion, Base64Url, Passkey
from signoff_shared.clock import DAY_NS, MINUTE_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.journal import Head, sha256
from signoff_shared.model import Strict
from signoff_shared.passkeys import answers, challenge_of

SESSION_LIFE_NS = 7 * DAY_NS
SIGN_IN_LIFE_NS = 2 * MINUTE_NS
_TIME_BYTES, _MAC_BYTES = 8, 32


class Answer(Strict):
    """A passkey's, to a challenge."""

    challenge: Base64Url
    assertion: Assertion
    signature: Base64Url


@dataclass
class Session:
    passkey: Passkey
    expires_at_ns: int
    statement: str | None = None  # the one that its passkey was last asked to sign


class Sessions:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._by_token_hash: dict[str, Session] = {}
        self._key = secrets.token_bytes(32)
        self._spent: dict[bytes, int] = {}  # sign-in challenges, with when each ends

    def begin(self, passkey: Passkey) -> str:
        """Returns its token, which opens nothing unless the passkey is paired."""
        token, now_ns = secrets.token_urlsafe(32), self._desk.clock()
        live = {key: each for key, each in self._by_token_hash.items() if now_ns < each.expires_at_ns}
        self._by_token_hash = live | {sha256(token): Session(passkey, now_ns + SESSION_LIFE_NS)}
        return token

    def end(self, token: str) -> None:
        self._by_token_hash.pop(sha256(token), None)

    def find(self, token: str) -> Session:
        session = self._by_token_hash.get(sha256(token))
        if session is None or self._desk.clock() >= session.expires_at_ns:
            raise Refusal(Code.CREDENTIAL_REQUIRED, "You are signed out.", hint="Sign in with your passkey.")
        return session

    def phone_of(self, session: Session) -> PairedPhone:
        """It is looked up for each call, so a phone that is revoked is out at once."""
        phone = self._desk.principals.phones.get(session.passkey.credential_id)
        if phone is None or phone.passkey != session.passkey:
            raise _not_paired()
        return phone

    def sign_in_challenge(self) -> bytes:
        """It carries its own deadline under a MAC, so that strangers who ask for many cost no memory."""
        body = (self._desk.clock() + SIGN_IN_LIFE_NS).to_bytes(_TIME_BYTES) + secrets.token_bytes(16)
        return body + hmac.digest(self._key, body, "sha256")

    def sign_in(self, challenge: bytes, answer: Answer) -> str:
        body, mac, now_ns = challenge[:-_MAC_BYTES], challenge[-_MAC_BYTES:], self._desk.clock()
        ends_ns = int.from_bytes(body[:_TIME_BYTES])
        is_ours = hmac.compare_digest(mac, hmac.digest(self._key, body, "sha256"))
        if not is_ours or now_ns >= ends_ns or challenge in self._spent:
            raise Refusal(
                Code.SIGNATURE_INVALID, "That sign-in is old, or was used before.", hint="Try again."
            )
        phone = self._desk.principals.phones.get(answer.assertion.credential_id)
        if phone is None or not answers(challenge, answer.assertion, answer.signature, phone.passkey):
            raise _not_paired()
        self._spent = {each: at_ns for each, at_ns in self._spent.items() if now_ns < at_ns}
        self._spent[challenge] = ends_ns
        return self.begin(phone.passkey)

    def ask_to_sign(self, session: Session, action: AnyAction, seen: Head) -> bytes:
        """The server picks the nonce and the time, so that no signature can be gathered ahead of its use."""
        session.statement = Statement(
            server_id=self._desk.server_id,
            operator=self.phone_of(session).operator,
            nonce=self._desk.new_secret(),
            issued_at_ns=self._desk.clock(),
            head=seen,
            action=action,
        ).model_dump_json()
        return challenge_of(session.statement)


def take_signed(session: Session, answer: Answer) -> Signed:
    """A statement gets one answer, good or bad."""
    statement, session.statement = session.statement, None
    if statement is None:
        raise Refusal(Code.SIGNATURE_INVALID, "That signature was used before, or was never asked for.")
    return Signed(statement=statement, signature=answer.signature, passkey=answer.assertion)


def _not_paired() -> Refusal:
    cause = "This passkey is not paired, was revoked, or did not verify you."
    return Refusal(Code.CREDENTIAL_INVALID, cause, hint="To pair it, run `signoff phone pair` at the desk.")
