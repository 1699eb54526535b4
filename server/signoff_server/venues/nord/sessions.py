"""Solana keys, and the session that signs orders and cancels: the user's, or one that Signoff keeps open."""

import asyncio
import json
from dataclasses import dataclass

from base58 import b58decode, b58encode
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from signoff_server.core.records import Session
from signoff_server.venues.nord.api import Api
from signoff_server.venues.nord.errors import failure_of
from signoff_server.venues.nord.rows import User
from signoff_shared.clock import SECOND_NS, ns_of
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

KEY_EVERY_S = 12 * 3600
SESSION_LIFE_S = 24 * 3600  # from the start of its key's turn


def address_of(key: Ed25519PrivateKey) -> str:
    return b58encode(key.public_key().public_bytes_raw()).decode()


def read_key(name: str, text: str) -> Ed25519PrivateKey:
    """As wallets and `solana-keygen` write it: the seed, then the public key, which shows a mistyped one."""
    try:
        pair = bytes(json.loads(text)) if text.startswith("[") else b58decode(text)
        key = Ed25519PrivateKey.from_private_bytes(pair[:32])
        if key.public_key().public_bytes_raw() == pair[32:]:
            return key
    except (ValueError, TypeError):
        pass  # its message could quote the key
    raise Refusal(
        Code.BAD_SETUP,
        f"{name} is not a Solana keypair.",
        hint="Give solana-keygen's JSON list of 64 numbers, or the base58 private key that a wallet exports. "
        "An address or a recovery phrase will not do.",
    )


@dataclass(frozen=True)
class Keys:
    """At most one of the two is set."""

    environment: str
    wallet: Ed25519PrivateKey | None = None
    session: Ed25519PrivateKey | None = None

    def at(self, timestamp_s: int) -> Ed25519PrivateKey | None:
        """The session's key. One derived from the wallet's is stored nowhere, and a restart finds it again.

        A fresh key at each start would fill Nord's cap on sessions, and push out the user's own.
        """
        if self.wallet is None:
            return self.session
        purpose = f"signoff nord session {self.environment} {timestamp_s // KEY_EVERY_S}".encode()
        seed = HKDF(SHA256(), 32, salt=None, info=purpose).derive(self.wallet.private_bytes_raw())
        return Ed25519PrivateKey.from_private_bytes(seed)


class Sessions:
    def __init__(self, api: Api, keys: Keys) -> None:
        self.keys = keys
        self._api = api
        self._ids: dict[str, int] = {}  # by public key
        self._opening = asyncio.Lock()

    async def describe(self, timestamp_s: int, *, urgent: bool = False) -> Session:
        """As Nord has it now. It opens nothing."""
        api, key, wallet = self._api, self.keys.at(timestamp_s), self.keys.wallet
        owner = await api.of_account(str, f"/account/{api.account_id}/pubkey", urgent=urgent)
        if not owner.isalnum():
            raise Refusal(Code.VENUE_UNAVAILABLE, "Nord names an owner that is not an address.")

        def without_session(problem: str | None) -> Session:
            return Session(owner, str(api.account_id), None, None, None, None, problem)

        if key is None:
            return without_session("The account has no key in config.toml.")
        if wallet and address_of(wallet) != owner:
            return without_session(f"Nord's account {api.account_id} does not belong to this wallet key.")
        address, user = address_of(key), await api.get(User, f"/user/{owner}", urgent=urgent)
        for session_id, row in user.sessions.items():
            if row.pubkey == address and ns_of(row.expiry) > timestamp_s * SECOND_NS:
                deadline_ns = ns_of(row.refresh_deadline) if row.refresh_deadline else None
                return Session(
                    owner, str(api.account_id), str(session_id), address, ns_of(row.expiry), deadline_ns, None
                )
        return without_session(
            None if wallet else "The session has expired, was revoked or was never opened."
        )

    async def signer(self, timestamp_s: int, *, urgent: bool = False) -> tuple[int, Ed25519PrivateKey]:
        """The session's id and key. With the wallet's key, it opens the session if there is none."""
        if (key := self.keys.at(timestamp_s)) is None:
            raise Refusal(Code.TRADING_DISABLED, "The account has no key in config.toml.")
        address = address_of(key)
        async with self._opening:
            if address not in self._ids:
                found = await self.describe(timestamp_s, urgent=urgent)
                if found.ref:
                    self._ids = {address: int(found.ref)}
                elif self.keys.wallet and not found.problem:
                    self._ids = {address: await self._open(self.keys.wallet, key, timestamp_s)}
                else:
                    raise Refusal(Code.VENUE_REFUSED, found.problem)
            return self._ids[address], key

    async def cancel_signer(self, timestamp_s: int) -> tuple[int, Ed25519PrivateKey]:
        """A session outlives its key's turn, so a cancel need not depend on a new one being opened."""
        last_turn_s = timestamp_s - KEY_EVERY_S
        last_key = self.keys.at(last_turn_s)
        if last_key and (address := address_of(last_key)) in self._ids:
            return self._ids[address], last_key
        try:
            return await self.signer(timestamp_s, urgent=True)
        except Refusal:
            if self.keys.wallet and last_key and (ref := (await self.describe(last_turn_s, urgent=True)).ref):
                return int(ref), last_key
            raise

    def forget(self) -> None:
        """Nord no longer knows the session."""
        self._ids = {}

    async def _open(self, wallet: Ed25519PrivateKey, key: Ed25519PrivateKey, timestamp_s: int) -> int:
        request = {
            "user_pubkey": wallet.public_key().public_bytes_raw(),
            "session_pubkey": key.public_key().public_bytes_raw(),
            "expiry_timestamp": timestamp_s - timestamp_s % KEY_EVERY_S + SESSION_LIFE_S,
        }
        framed = self._api.frame(timestamp_s, create_session=request)
        await self._api.throttle.take(urgent=True)
        answer = await self._api.post(framed, wallet_signature(wallet, framed))
        if failure := failure_of(answer, "create_session_result"):
            raise Refusal(Code.VENUE_UNAVAILABLE, f"No session could be opened. {failure.reason}")
        return int(answer.create_session_result.session_id)  # type: ignore[union-attr]


def wallet_signature(wallet: Ed25519PrivateKey, framed: bytes) -> bytes:
    """A wallet signs the hex text, where a session signs the bytes."""
    return wallet.sign(framed.hex().encode())
