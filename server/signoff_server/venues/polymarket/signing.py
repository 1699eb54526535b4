"""What the wallet's key signs (EIP-712), the wallets that it owns, and what the API secret signs (HMAC)."""

import base64
import hmac
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from eth_account import Account
from eth_account.messages import encode_typed_data
from eth_keys.datatypes import PrivateKey
from eth_utils.address import to_checksum_address
from eth_utils.crypto import keccak

from signoff_server.venues.polymarket.settings import WalletType
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

CHAIN_ID = 137
SIGNATURE_TYPES: dict[WalletType, int] = {"key": 0, "proxy": 1, "safe": 2, "deposit": 3}

_CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
_ZERO_WORD = "0x" + "00" * 32
_LOGIN = "ClobAuth(address address,string timestamp,uint256 nonce,string message)"
_ORDER = (
    "Order(uint256 salt,address maker,address signer,uint256 tokenId,uint256 makerAmount,uint256 takerAmount,"
    "uint8 side,uint8 signatureType,uint256 timestamp,bytes32 metadata,bytes32 builder)"
)
_WRAPPED_ORDER = (
    "TypedDataSign(Order contents,string name,string version,uint256 chainId,address verifyingContract,"
    "bytes32 salt)"
)
_PROXY_FACTORY = "ab45c5a4b0c941a2f231c04c3f49182e1a254052"
_PROXY_CODE_HASH = "d21df8dc65880a8606f09fe0ce3df9b8869287ab0b058be05aa9e8af6330a00b"
_SAFE_FACTORY = "aacfeea03eb1561c4e67d661e40682bd20e3541b"
_SAFE_CODE_HASH = "2bce2127ff07fb632d16c8347c4ebf501f4841168bed00d9e6ef715ddb6fcecf"
_DEPOSIT_FACTORY = "00000000000fb5c9adea0298d729a0cb3823cc07"
# The two generations of deposit wallet: each one's creation code, which its arguments follow.
_DEPOSIT_CODES = (
    "61007d3d8160233d397358ca52ebe0dadfdf531cde7062e76746de4db1eb60095155f3363d3d373d3d363d7f360894a1"
    "3ba1a3210667c828492db98dca3e2076cc3735a920a3ca505d382bbc545af43d6000803e6038573d6000fd5b3d6000f3",
    "6100923d8160233d39737a18edfe055488a3128f01f563e5b479d92ffc3a60195155f3363d3d373d3d363d6020366004"
    "36635c60da1b60e01b36527fa3f0ad74e5423aebfd80d3ef4346578335a9a72aeaee59ff6cb3582b35133d50545afa50"
    "36515af43d6000803e604d573d6000fd5b3d6000f3",
)


class Exchange(NamedTuple):
    version: str
    address: str


STANDARD = Exchange("2", "0xE111180000d2663C0091e4f400237545B87B996B")
NEG_RISK = Exchange("2", "0xe2222d279d744050d28e00520010520000310F59")
PROTOCOL_V2 = Exchange("3", "0xe3333700cA9d93003F00f0F71f8515005F6c00Aa")


def exchange_for(token: str, *, is_neg_risk: bool) -> Exchange:
    """Protocol v2 leaves bits 40 to 103 of its ids zero, and has one contract for all of its markets."""
    if (int(token) >> 40) % 2**64 == 0:
        return PROTOCOL_V2
    return NEG_RISK if is_neg_risk else STANDARD


@dataclass(frozen=True)
class Offer:
    """An order as the contract sees it: what it gives and what it wants, in millionths."""

    token: str
    is_buy: bool
    gives: int
    wants: int
    salt: int
    at_ms: int


class Signer:
    def __init__(self, private_key: str, wallet: str | None, wallet_type: WalletType) -> None:
        digits = private_key.strip("\"'").lower().removeprefix("0x")
        if not re.fullmatch(r"[0-9a-f]{64}", digits) or not 0 < int(digits, 16) < _CURVE_ORDER:
            raise Refusal(
                Code.BAD_SETUP,
                "The private key is not 64 hex digits. An address, a seed phrase or an API key will not do.",
                hint="Export the private key from your wallet, and save it with nothing else.",
            )
        self._key = PrivateKey(bytes.fromhex(digits))  # from bytes, each signing would derive the public key
        self.secret = digits
        self.address: str = self._key.public_key.to_checksum_address()
        self.wallet: str = to_checksum_address(wallet or self.address)
        self.wallet_type = wallet_type
        if (wallet_type == "key") != (self.wallet == self.address):
            raise Refusal(
                Code.BAD_SETUP,
                f'wallet_type is "{wallet_type}", but wallet is '
                f"{'the' if self.wallet == self.address else 'not the'} key's own address, {self.address}.",
                hint='Set wallet to the address that your Polymarket profile shows. Use "key" only if '
                "the key's own address holds the money.",
            )

    def sign_login(self, at_s: int) -> str:
        domain = {"name": "ClobAuthDomain", "version": "1", "chainId": CHAIN_ID}
        claim = {
            "address": self.address,
            "timestamp": str(at_s),
            "nonce": 0,
            "message": "This message attests that I control the given wallet",
        }
        return "0x" + self._sign(domain, _types(_LOGIN), claim).hex()

    def sign_order(self, offer: Offer, exchange: Exchange) -> tuple[str, dict[str, Any]]:
        """The order's hash, which will be its id, and its signed fields as the API spells them."""
        domain = {
            "name": "Polymarket CTF Exchange",
            "version": exchange.version,
            "chainId": CHAIN_ID,
            "verifyingContract": exchange.address,
        }
        order = {
            "salt": offer.salt,
            "maker": self.wallet,
            "signer": self.wallet if self.wallet_type == "deposit" else self.address,
            "tokenId": int(offer.token),
            "makerAmount": offer.gives,
            "takerAmount": offer.wants,
            "side": 0 if offer.is_buy else 1,
            "signatureType": SIGNATURE_TYPES[self.wallet_type],
            "timestamp": offer.at_ms,
            "metadata": _ZERO_WORD,
            "builder": _ZERO_WORD,
        }
        hashed = encode_typed_data(domain, _types(_ORDER), order)
        if self.wallet_type == "deposit":
            # ERC-7739: the key signs the order inside the wallet's own domain, and says how to undo that.
            wrapped = {
                "contents": order,
                "name": "DepositWallet",
                "version": "1",
                "chainId": CHAIN_ID,
                "verifyingContract": self.wallet,
                "salt": _ZERO_WORD,
            }
            signature = self._sign(domain, _types(_WRAPPED_ORDER, _ORDER), wrapped)
            signature += hashed.header + hashed.body + _ORDER.encode() + len(_ORDER).to_bytes(2)
        else:
            signature = self._sign(domain, _types(_ORDER), order)
        as_text = {name: str(order[name]) for name in ("tokenId", "makerAmount", "takerAmount", "timestamp")}
        spelt = (
            order | as_text | {"side": "BUY" if offer.is_buy else "SELL", "signature": "0x" + signature.hex()}
        )
        return "0x" + keccak(b"\x19\x01" + hashed.header + hashed.body).hex(), spelt

    def _sign(self, domain: dict[str, Any], types: dict[str, Any], message: dict[str, Any]) -> bytes:
        return bytes(Account.sign_typed_data(self._key, domain, types, message).signature)


def sign_request(secret: str, at_s: int, method: str, path: str, body: bytes) -> str:
    """`path` has no query, and `body` is exactly what is sent."""
    key = base64.urlsafe_b64decode(secret + "=" * (-len(secret) % 4))
    digest = hmac.digest(key, f"{at_s}{method}{path}".encode() + body, "sha256")
    return base64.urlsafe_b64encode(digest).decode()


def _types(*declarations: str) -> dict[str, list[dict[str, str]]]:
    return {
        declaration.partition("(")[0]: [
            {"type": kind, "name": name} for kind, name in re.findall(r"(\w+) (\w+)", declaration)
        ]
        for declaration in declarations
    }


def wallets_of(owner: str) -> dict[str, WalletType]:
    """Every address at which this key can have a wallet, in lower case. Each follows from it by CREATE2."""
    digits = owner.lower().removeprefix("0x")
    arguments = _DEPOSIT_FACTORY.zfill(64) + digits.zfill(64)
    wallets: dict[str, WalletType] = {
        owner.lower(): "key",
        _created_at(_PROXY_FACTORY, _hash(digits), _PROXY_CODE_HASH): "proxy",
        _created_at(_SAFE_FACTORY, _hash(digits.zfill(64)), _SAFE_CODE_HASH): "safe",
    }
    for code in _DEPOSIT_CODES:
        wallets[_created_at(_DEPOSIT_FACTORY, _hash(arguments), _hash(code + arguments))] = "deposit"
    return wallets


def _created_at(factory: str, salt: str, code_hash: str) -> str:
    return "0x" + _hash("ff" + factory + salt + code_hash)[-40:]


def _hash(digits: str) -> str:
    return keccak(hexstr=digits).hex()
