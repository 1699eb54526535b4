"""Web Push to one phone. A message is encrypted for its browser, so the push service cannot read it."""

import asyncio
import json
from collections.abc import Iterator
from urllib.parse import urlsplit

import http_ece
import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from py_vapid import Vapid02

from signoff_server.alerts.messages import Message, in_parts
from signoff_server.config import Config
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.push import Subscription, check_subscription, vapid_key
from signoff_server.store.principals import current_operators, current_phones
from signoff_server.store.records import PhoneRow
from signoff_server.store.tx import Tx
from signoff_shared.clock import HOUR_NS, SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.http import HttpClient, why_no_answer

_MOST_BODY_BYTES = 3500  # RFC 8291 allows 3,993, and the title, link and tag need the rest
PUSH_TIMEOUT_S = 10
_TOKEN_LASTS_NS = 12 * HOUR_NS  # RFC 8292 allows a day
_TOKEN_KEPT_NS = 2 * HOUR_NS  # Apple wants a new one no more than hourly
TURN_ON = "Open Signoff on that phone, and turn its alerts on."


class Gone(Refusal):
    """The push service has ended the subscription."""


def reachable_phones(tx: Tx, config: Config) -> list[PhoneRow]:
    """Those of current operators that were paired with the page at its present address."""
    operators, origin = {row.name for row in current_operators(tx)}, config.phone and config.phone.url
    return [row for row in current_phones(tx) if row.origin == origin and row.operator in operators]


def subscription_of(phone: PhoneRow) -> Subscription:
    return check_subscription(phone.push_endpoint or "", phone.push_p256dh or "", phone.push_auth or "")


def phone_name(phone: PhoneRow) -> str:
    return f"{phone.operator}'s phone {phone.name}"


class PushChannel:
    joins_topics = False

    def __init__(self, desk: Desk, phone: PhoneRow) -> None:
        self.key, self.name, self.phone = f"phone {phone.id}", phone_name(phone), phone
        self._desk = desk
        self._signed: tuple[int, tuple[str, object], dict[str, str]] | None = None

    async def send(self, message: Message) -> None:
        subscription = subscription_of(self.phone)  # again, since the row may have been edited
        headers = {
            **self._authorization(subscription.origin),
            "Content-Encoding": "aes128gcm",
            "Content-Type": "application/octet-stream",
            "TTL": str(message.lasts_ns // SECOND_NS),
            "Urgency": "high" if message.is_urgent else "normal",
        }
        async with HttpClient(subscription.origin, follow_redirects=False, timeout=None) as client:
            for payload in payloads(message):
                await self._post(client, subscription, headers, payload)

    async def _post(
        self, client: HttpClient, subscription: Subscription, headers: dict[str, str], payload: bytes
    ) -> None:
        body = http_ece.encrypt(
            payload,
            private_key=ec.generate_private_key(ec.SECP256R1()),
            dh=subscription.p256dh,
            auth_secret=subscription.auth,
            version="aes128gcm",
        )
        try:
            async with asyncio.timeout(PUSH_TIMEOUT_S):
                status = (await client.post(subscription.endpoint, content=body, headers=headers)).status_code
        except (httpx.HTTPError, TimeoutError) as error:
            cause = f"Its push service did not answer ({why_no_answer(subscription.origin, error)})."
            raise Refusal(Code.BAD_SETUP, cause, hint="Check this machine's network.") from None
        if status in (404, 410):
            raise Gone(Code.BAD_SETUP, "Its push service has ended its subscription.", hint=TURN_ON)
        if status in (401, 403):
            hint = "Check this machine's clock. Then turn that phone's alerts off, and on again."
            raise Refusal(
                Code.BAD_SETUP, f"Its push service refused this server's key ({status}).", hint=hint
            )
        if not 200 <= status < 300:
            raise Refusal(Code.BAD_SETUP, f"Its push service answered {status}.", hint="Try again later.")

    def _authorization(self, origin: str) -> dict[str, str]:
        now_ns, key = self._desk.clock(), vapid_key(self._desk.home)
        scope = (origin, key.public_key().public_numbers())
        if not (self._signed and 0 <= now_ns - self._signed[0] < _TOKEN_KEPT_NS and self._signed[1] == scope):
            claims = {
                "aud": origin,
                "sub": f"https://{urlsplit(self.phone.origin).hostname}",
                "exp": (now_ns + _TOKEN_LASTS_NS) // SECOND_NS,
            }
            # The library's own check of `sub` refuses a host's name that has no dot.
            self._signed = (now_ns, scope, Vapid02(key, conf={"no-strict": True}).sign(claims))
        return self._signed[2]


def payloads(message: Message) -> Iterator[bytes]:
    """As the service worker reads them. Lines that do not fit in one go into a further notification."""
    for number, lines in enumerate(in_parts(message.lines, _MOST_BODY_BYTES), 1):
        tag = message.tag + f"-{number}" * (number > 1)
        fields = {"title": message.title, "body": "\n".join(lines), "url": message.link, "tag": tag}
        yield json.dumps(fields, ensure_ascii=False).encode()
