"""Private calls to the CLOB. The wallet's key gets the API credentials, which live only in memory."""

import asyncio
import json
from contextlib import suppress
from decimal import Decimal
from typing import TypeVar

import httpx

from signoff_server.venues.polymarket.hosts import NOT_THERE, Host, Params, answered, every_page
from signoff_server.venues.polymarket.rows import ClobPage, Credentials, TokenBalance
from signoff_server.venues.polymarket.signing import (
    PROTOCOL_V2,
    SIGNATURE_TYPES,
    Signer,
    exchange_for,
    sign_request,
)
from signoff_server.venues.protocol import Refused, Unknown
from signoff_server.venues.remote.throttle import Throttle
from signoff_server.venues.remote.wire import Sign
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import MICRO, ZERO

T = TypeVar("T")

DUST = Decimal("0.1")  # the list of positions may leave out less than this, whatever it is asked for
_LAST_PAGE = "LTE="


class Session:
    def __init__(self, clob_url: str, signer: Signer, clock: Clock) -> None:
        # It has its own connections, so that a cancel never waits for one behind reads of books.
        self.clob = Host("Polymarket", clob_url, Throttle(35, 150))
        self.signer, self._clock = signer, clock
        self.credentials: Credentials | None = None
        self._were_refused = False
        self._logging_in = asyncio.Lock()
        self.clob.wire.secrets.append(signer.secret)

    async def log_in(self, *, may_create: bool = True) -> bool:
        """Returns whether there are credentials. A wallet that has none gets them if `may_create`."""
        async with self._logging_in:
            if self.credentials and not self._were_refused:
                return True
            wire, throttle, sign = self.clob.wire, self.clob.throttle, self._sign_login
            answer = await wire.read("/auth/derive-api-key", throttle=throttle, sign=sign, urgent=True)
            if answer.status_code == httpx.codes.BAD_REQUEST:
                if not may_create:
                    return False
                answer = answered(await wire.write("POST", "/auth/api-key", throttle=throttle, sign=sign))
            self._check_key(answer)
            self.credentials, self._were_refused = self.clob.parse(Credentials, answer), False
            wire.secrets += set(self.credentials.model_dump().values()) - set(wire.secrets)
            return True

    async def log_in_once(self) -> None:
        """For what must not wait. Refused credentials may still work, and the next read renews them."""
        if self.credentials is None:
            await self.log_in()

    async def read(self, path: str, params: Params | None = None) -> httpx.Response:
        await self.log_in()
        answer = await self.clob.wire.read(
            path, params, throttle=self.clob.throttle, sign=self._signing(path)
        )
        self._check_key(answer)
        return answer

    async def get(self, kind: type[T], path: str, params: Params | None = None) -> T:
        return self.clob.parse(kind, await self.read(path, params))

    async def get_all(self, kind: type[ClobPage[T]], path: str, params: Params) -> list[T]:
        async def read(cursor: str | None) -> tuple[list[T], str | None]:
            page = await self.get(kind, path, {**params, "next_cursor": cursor})
            return page.data, None if page.next_cursor == _LAST_PAGE else page.next_cursor

        return await every_page(read)

    async def collateral(self) -> TokenBalance:
        return await self.get(TokenBalance, "/balance-allowance", self._asset("COLLATERAL"))

    async def shares(self, token: str) -> Decimal:
        """The wallet's own count. The CLOB keeps a copy, which may miss a transfer until it is updated."""
        is_v2 = exchange_for(token, is_neg_risk=False) == PROTOCOL_V2
        params = self._asset("CONDITIONAL-V2" if is_v2 else "CONDITIONAL") | {"token_id": token}

        async def read() -> Decimal:
            answer = await self.read("/balance-allowance", params)
            is_unknown = answer.status_code in NOT_THERE
            return ZERO if is_unknown else self.clob.parse(TokenBalance, answer).balance * MICRO

        if (count := await read()) < DUST:
            return count
        with suppress(Refusal):
            await self.read("/balance-allowance/update", params)
        return await read()

    def _asset(self, asset_type: str) -> dict[str, object]:
        return {"asset_type": asset_type, "signature_type": SIGNATURE_TYPES[self.signer.wallet_type]}

    async def write(
        self, method: str, path: str, body: object, throttle: Throttle
    ) -> httpx.Response | Refused | Unknown:
        """One try, with no wait. The caller has logged in."""
        content = json.dumps(body, separators=(",", ":")).encode()
        answer = await self.clob.wire.write(
            method, path, throttle=throttle, content=content, sign=self._signing(path)
        )
        if isinstance(answer, httpx.Response) and answer.status_code == httpx.codes.UNAUTHORIZED:
            self._were_refused = True
        return answer

    def _check_key(self, answer: httpx.Response) -> None:
        if answer.status_code == httpx.codes.UNAUTHORIZED:
            self._were_refused = True
            hint = "Run `signoff doctor`: the key or this machine's clock may be wrong."
            raise Refusal(Code.VENUE_UNAVAILABLE, self.clob.complaint(answer), hint=hint)

    def _sign_login(self, request: httpx.Request) -> None:
        at_s = self._clock() // SECOND_NS
        request.headers.update(
            {
                "POLY_ADDRESS": self.signer.address,
                "POLY_NONCE": "0",
                "POLY_TIMESTAMP": str(at_s),
                "POLY_SIGNATURE": self.signer.sign_login(at_s),
            }
        )

    def _signing(self, path: str) -> Sign:
        def sign(request: httpx.Request) -> None:
            at_s, credentials = self._clock() // SECOND_NS, self.credentials
            if credentials is None:
                raise RuntimeError("a private call was made before logging in")
            signature = sign_request(credentials.secret, at_s, request.method, path, request.content)
            request.headers.update(
                {
                    "POLY_ADDRESS": self.signer.address,
                    "POLY_API_KEY": credentials.key,
                    "POLY_PASSPHRASE": credentials.passphrase,
                    "POLY_TIMESTAMP": str(at_s),
                    "POLY_SIGNATURE": signature,
                }
            )

        return sign
