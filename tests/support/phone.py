"""A phone without a browser: a passkey in software, written from the WebAuthn spec, that calls the page."""

import hashlib
import json
import secrets
import socket
from base64 import urlsafe_b64encode

import cbor2
import httpx
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from signoff_shared.api.actions import Outcome, PairPhone
from signoff_shared.errors import Problem, Refusal
from tests.support.rig import FROZEN_PAPER

PRESENT, VERIFIED, SYNCED, HAS_KEY = 0x01, 0x04, 0x18, 0x40


def with_phone(config=FROZEN_PAPER):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return f'{config}\n[phone]\nurl = "http://localhost:{port}"\nport = {port}\n'


def text_of(raw):
    return urlsafe_b64encode(raw).rstrip(b"=").decode()


class Phone:
    """It signs with ES256 and never counts, as a synced passkey does."""

    def __init__(self, rig):
        self.rig, self.settings, self.token = rig, rig.desk.config.phone, ""
        self._key, self._id = ec.generate_private_key(ec.SECP256R1()), secrets.token_bytes(16)

    async def send(self, path, body=None, **headers):
        """A POST if there is a body."""
        own = {"Signoff-Session": self.token, "Origin": self.settings.url, "User-Agent": "Safari on iPhone"}
        headers = {name: value for name, value in (own | headers).items() if value is not None}
        async with httpx.AsyncClient(trust_env=False, verify=False, headers=headers, timeout=30) as http:
            url = f"http://127.0.0.1:{self.settings.port}{path}"
            return await (http.get(url) if body is None else http.post(url, json=body))

    async def call(self, path, body=None):
        reply = await self.send(path, body)
        if reply.is_error:
            raise Refusal.from_problem(Problem(**reply.json()))
        return reply.text if "html" in reply.headers["content-type"] else reply.json()

    async def offer(self, link, flags=PRESENT | VERIFIED | SYNCED):
        """Returns the code that it shows."""
        secret, point = link.url.partition("#")[2], self._key.public_key().public_numbers()
        options = await self.call("/pair/options", {"secret": secret})
        key = cbor2.dumps({1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)})
        data = self._data(flags | HAS_KEY) + bytes(16) + len(self._id).to_bytes(2) + self._id + key
        made = {
            "credential_id": text_of(self._id),
            "client_data": text_of(self._client_data("webauthn.create", options["challenge"])),
            "attestation": text_of(cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})),
        }
        offered = await self.call("/pair/offer", {"secret": secret, **made})
        self.token = offered["token"]
        return offered["code"]

    async def pair(self, identity=None):
        identity = identity or self.rig.identity
        desk = self.rig.client(identity.token)
        offer = await desk.offered_passkey(await self.offer(await desk.pairing_link()))
        await desk.act(PairPhone(name=offer.name, passkey=offer.passkey), identity.key.unseal())
        self.name = offer.name
        return self

    async def sign_in(self):
        answer = self.answer((await self.call("/sign-in/challenge", {}))["challenge"])
        self.token = (await self.call("/sign-in", answer))["token"]

    async def turn_alerts_on(self, service):
        service.server_key = (await self.call("/push"))["key"]
        await self.call("/push", service.subscription)

    def answer(self, challenge, flags=PRESENT | VERIFIED | SYNCED, host="localhost", **client_data):
        data, client = self._data(flags, host), self._client_data("webauthn.get", challenge, **client_data)
        signature = self._key.sign(data + hashlib.sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        assertion = {"authenticator_data": text_of(data), "client_data": text_of(client)}
        assertion["credential_id"] = text_of(self._id)
        return {"challenge": challenge, "assertion": assertion, "signature": text_of(signature)}

    async def challenge(self, action):
        asked = {"action": action.model_dump(mode="json"), "head": dict(self.rig.desk.events.head)}
        return (await self.call("/signed-actions/challenge", asked))["challenge"]

    async def act_signed(self, action):
        return Outcome(**await self.call("/signed-actions", self.answer(await self.challenge(action))))

    async def act(self, action):
        return Outcome(**await self.call("/actions", {"action": action.model_dump(mode="json")}))

    async def approve(self, request, count=None, **prices):
        return (await self.act_signed(await self.rig.approval(request, count, **prices))).request

    def _data(self, flags, host="localhost"):
        return hashlib.sha256(host.encode()).digest() + bytes([flags]) + bytes(4)

    def _client_data(self, kind, challenge, **changes):
        return json.dumps(
            {"type": kind, "challenge": challenge, "origin": self.settings.url} | changes
        ).encode()
