"""A command's connection to the server, for as long as the command runs."""

import asyncio
import sys
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_console.cli.output import WARNING, say
from signoff_console.cli.progress import progress_line
from signoff_console.cli.prompts import ask
from signoff_console.client import OperatorClient
from signoff_console.identity import Identity, SealedKey
from signoff_shared.api.actions import AnyAction, Outcome
from signoff_shared.api.views import Overview
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.home import Home

T = TypeVar("T")

_PASSPHRASE_TRIES = 3


@dataclass(frozen=True)
class Connection:
    """The event loop runs only during a call, so that Ctrl-C works at a prompt between two of them."""

    api: OperatorClient
    _runner: asyncio.Runner

    def wait(self, call: Coroutine[Any, Any, T]) -> T:
        return self._runner.run(call)


@dataclass(frozen=True)
class OperatorConnection(Connection):
    identity: Identity

    def overview(self) -> Overview:
        return self.wait(self.api.overview())

    def act(self, action: AnyAction) -> Outcome:
        """The passphrase is asked for only if the action turns out to need the key."""
        if action.needs_key != "always":
            try:
                with progress_line() as show:
                    return self.wait(self.api.act(action, on_progress=show))
            except Refusal as refusal:
                if refusal.code is not Code.SIGNATURE_REQUIRED:
                    raise
                if self.identity.key and self.identity.key.has_passphrase and sys.stdin.isatty():
                    say(refusal.cause, aside=True)
        key = unlock(self.sealed_key())
        with progress_line() as show:
            return self.wait(self.api.act(action, key, on_progress=show))

    def sealed_key(self) -> SealedKey:
        """It asks the server first, so that nobody types a passphrase for one that is down."""
        operator = self.wait(self.api.session()).operator
        if operator.public_key is None:
            raise Refusal(
                Code.READ_ONLY,
                f"{operator.name} is watch-only.",
                hint="Ask an operator who has a key.",
            )
        if self.identity.key is None:
            raise no_key_yet(operator.name)
        return self.identity.key


def no_key_yet(name: str) -> Refusal:
    return Refusal(
        Code.SIGNATURE_REQUIRED,
        f"The operator file of {name} holds no key.",
        hint="If you were given a one-time code, run `signoff operator recover` with it.",
    )


def unlock(key: SealedKey) -> Ed25519PrivateKey:
    if not key.has_passphrase:
        return key.unseal()
    for _ in range(_PASSPHRASE_TRIES - 1 if sys.stdin.isatty() else 0):
        try:
            return key.unseal(ask("Passphrase:", secret=True))
        except Refusal as refusal:
            say(refusal.cause, WARNING, aside=True)
    return key.unseal(ask("Passphrase:", secret=True))


def server_url(home: Home) -> str:
    url = home.server_url()
    try:
        parts = httpx.URL(url)
        if parts.scheme in ("http", "https") and parts.host and (parts.port or 0) < 2**16:
            return url
    except httpx.InvalidURL:
        pass
    hint = "Set SIGNOFF_URL to one like http://127.0.0.1:7447, or unset it."
    raise Refusal(Code.BAD_SETUP, f"{url} is not a server's address.", hint=hint)


@contextmanager
def connected(home: Home, token: str | None = None) -> Iterator[Connection]:
    api = OperatorClient(server_url(home), token)
    with asyncio.Runner() as runner:
        try:
            yield Connection(api, runner)
        finally:
            runner.run(api.close())


@contextmanager
def as_operator() -> Iterator[OperatorConnection]:
    home = Home.find()
    identity = Identity.load(home.operator_file)
    with connected(home, identity.token) as connection:
        yield OperatorConnection(connection.api, connection._runner, identity)


def act(action: AnyAction) -> Outcome:
    with as_operator() as connection:
        return connection.act(action)
