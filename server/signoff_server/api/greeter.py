"""The server's end of `signoff_shared.greeting`: answer a challenge, and unmask the calls that follow."""

import secrets
from collections import defaultdict
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Scope, Send

from signoff_server.desk.context.desk import Desk
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.greeting import HEADER, MASKED_HEADER, SCHEME, Call, Greeting, is_challenge_of
from signoff_shared.journal import sha256

MOST_GREETINGS = 500  # for each token, so that no agent can push out an operator's


class Greeter:
    def __init__(self, desk: Desk) -> None:
        self._principals = desk.principals
        self._greetings: dict[str, dict[str, Greeting]] = defaultdict(dict)  # by token hash, last used last

    def greet(self, request: Request) -> Response:
        challenge = request.headers.get(HEADER, "")
        hashes = (*self._principals.operators, *self._principals.agents)
        token_hash = next((each for each in hashes if is_challenge_of(each, challenge)), None)
        if token_hash is None:
            raise Refusal(Code.CREDENTIAL_INVALID)
        if token_hash in self._principals.operators:
            request.state.greeted_operator = True
        greeting, kept = (
            Greeting.of(token_hash, challenge, secrets.token_hex(16)),
            self._greetings[token_hash],
        )
        kept[greeting.id] = greeting
        if len(kept) > MOST_GREETINGS:
            del kept[next(iter(kept))]
        return Response(status_code=204, headers={HEADER: greeting.answer})

    def unmask(self, scope: Scope, body: bytes, send: Send) -> tuple[bytes, Send]:
        """Make a masked call an ordinary one, with a bearer token. Any other is left as it is."""
        headers = MutableHeaders(scope=scope)
        scheme, _, credential = headers.get("authorization", "").partition(" ")
        if scheme != SCHEME:
            return body, send
        call, token = self._open(scope, credential, body)
        headers["authorization"] = f"Bearer {token}"
        return call.mask_request(body), _masking(call, send) if call.hides_bodies else send

    def _open(self, scope: Scope, credential: str, body: bytes) -> tuple[Call, str]:
        with suppress(ValueError):
            id_, number, masked_token = credential.split(" ")
            target = b"?".join(filter(None, (scope["raw_path"], scope["query_string"]))).decode()
            for token_hash, kept in self._greetings.items():
                if (greeting := kept.get(id_)) and int(number) > greeting.last_call:
                    call = Call(greeting.key, int(number), scope["method"], target)
                    token = call.mask_token(bytes.fromhex(masked_token), body).decode()
                    if sha256(token) == token_hash:
                        greeting.last_call, kept[id_] = call.number, kept.pop(id_)
                        return call, token
        cause = "This call was changed or repeated on its way, or its connection's greeting is too old."
        raise Refusal(Code.CREDENTIAL_INVALID, cause, hint="Nothing was done. Try again.")


def _masking(call: Call, send: Send) -> Send:
    parts: list[bytes] = []

    async def send_masked(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)[MASKED_HEADER] = "1"
            return await send(message)
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            await send({**message, "body": call.mask_reply(b"".join(parts))})
        return None

    return send_masked
