"""Loopback stand-ins for the services that alerts go to."""

import asyncio
import json
import os
import re
import threading
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from signoff_server.desk.context import push
from signoff_server.store.records import PhoneRow
from tests.support.rig import eventually

SECRET = "hunter2-in-the-address"
PAGE = "https://desk.example.test"


@dataclass
class Post:
    path: str
    headers: Message
    body: bytes


class Service(ThreadingHTTPServer):
    """It keeps each POST that it answers with success."""

    def __init__(self):
        self.posts, self.status, self.tries, self.is_open = [], 200, 0, threading.Event()
        self.answer, self.answer_headers = b"{}", {}
        self.is_open.set()
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                post = Post(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
                status = service.status
                service.tries += 1
                service.is_open.wait()
                if status < 300:
                    service.posts.append(post)
                self.send_response(status)
                for name, value in service.answer_headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(service.answer)

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.is_open.set()
        self.shutdown()
        self.server_close()

    async def has_been_tried(self, times=1):
        await eventually(lambda: asyncio.sleep(0, self.tries >= times))


class Inbox(Service):
    """A webhook, for Apprise's json:// service."""

    @property
    def url(self):
        return f"json://127.0.0.1:{self.server_port}/{SECRET}"

    @property
    def messages(self):
        return [f"{body['title']}\n{body['message']}" for body in (json.loads(p.body) for p in self.posts)]

    async def hears(self, words, clock=None):
        """With a clock, time passes until it does. Returns the message."""

        async def found():
            message = next((message for message in self.messages if words in message), None)
            if clock and not message:
                clock.advance(5)
            return message

        try:
            return await eventually(found)
        except (AssertionError, TimeoutError):
            raise AssertionError(f"{words!r} is not in {self.messages}") from None


def base64url(content):
    return urlsafe_b64encode(content).rstrip(b"=").decode()


class PushService(Service):
    """A push service and the browser behind it, written from RFCs 8188, 8291 and 8292."""

    def __init__(self):
        super().__init__()
        self.status, self.endpoint = 201, f"{self.origin}/send/{SECRET}"
        self._key, self._auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        self._point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self.keys = {"p256dh": base64url(self._point), "auth": base64url(self._auth)}
        self.subscription = {"endpoint": self.endpoint, **self.keys}

    async def subscribe(self, rig, name="pixel"):
        self.server_key = push.vapid_public_key(rig.home)
        passkey = {"credential_id": name, "public_key": "AA", "origin": PAGE, "is_synced": False}
        row = PhoneRow(operator="ana", name=name, created_at_ns=rig.clock(), **passkey)
        row.push_endpoint, row.push_p256dh, row.push_auth = self.subscription.values()
        await rig.desk.store.write(lambda tx: tx.add(row))

    def claims(self, post):
        """It raises unless the key that was subscribed with signed them, for this service."""
        token, key = re.fullmatch(r"vapid t=(\S+),\s*k=(\S+)", post.headers["Authorization"]).groups()
        assert key == self.server_key
        public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), urlsafe_b64decode(key + "="))
        return jwt.decode(token, public, ["ES256"], audience=self.origin, options={"verify_exp": False})

    def decrypted(self, post):
        assert post.headers["Content-Encoding"] == "aes128gcm" and len(post.body) <= 4096
        assert post.body[20] == 65
        salt, theirs, record = post.body[:16], post.body[21:86], post.body[86:]
        shared = self._key.exchange(
            ec.ECDH(), ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), theirs)
        )
        secret = HKDF(SHA256(), 32, self._auth, b"WebPush: info\0" + self._point + theirs).derive(shared)
        key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(secret)
        nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(secret)
        padded = AESGCM(key).decrypt(nonce, record, None).rstrip(b"\0")
        assert padded.endswith(b"\2")
        return json.loads(padded[:-1])

    async def shows(self, count):
        """The notifications, once there are that many."""
        await eventually(lambda: asyncio.sleep(0, len(self.posts) >= count))
        return [self.claims(post) and self.decrypted(post) for post in self.posts]


@contextmanager
def allowed_push_service():
    """The only one that the server will post to."""
    with PushService() as service, patch.object(push, "PUSH_SERVICES", [re.escape(service.origin)]):
        yield service
