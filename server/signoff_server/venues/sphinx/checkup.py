"""What `signoff doctor` asks of Sphinx. It only reads."""

from typing import Any

from signoff_server.venues.remote.checkup import tried
from signoff_server.venues.remote.lenient import Rows
from signoff_server.venues.sphinx import replies
from signoff_server.venues.sphinx.catalogue import Catalogue
from signoff_server.venues.sphinx.link import Link
from signoff_server.venues.sphinx.placing import SECOND_APPROVAL
from signoff_server.venues.sphinx.portfolio import Portfolio
from signoff_server.venues.sphinx.settings import SphinxSettings
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.money import MICRO, ZERO, usd
from signoff_shared.text import counted

_WRITES = ("stage_order", "place_order", "cancel_order")
_REACH = "Check base_url and the credential, or run the command yourself in the home to see what it says."
_KEY = "Check the credential, and credential_passed_as if a command starts the server."
_SHAPE = "Do not trade yet: this Sphinx answers otherwise than docs/venues/sphinx.md assumes. Report it."


class Checkup:
    def __init__(
        self, link: Link, catalogue: Catalogue, portfolio: Portfolio, settings: SphinxSettings
    ) -> None:
        self._link, self._catalogue, self._portfolio, self._settings = link, catalogue, portfolio, settings

    async def findings(self) -> list[Finding]:
        """Each of the first two is needed for the rest."""
        findings = []
        for check, ask, fix in (("venue", self._venue, _REACH), ("key", self._key, _KEY)):
            try:
                findings.append(await ask())
            except Refusal as refusal:
                return [*findings, Finding.failed(check, refusal.cause, fix)]
        rest = {"balance": self._balance, "markets": self._markets, "replies": self._replies}
        return findings + [await tried(check, ask(), _SHAPE) for check, ask in rest.items()]

    async def _venue(self) -> Finding:
        await self._link.tools()  # with the time that a command may need to start
        if failing := (await self._portfolio.status()).failing:
            return Finding.warning("venue", " ".join(failing), "Wait for Sphinx.")
        return Finding.ok("venue", "Sphinx's MCP server answers, and is healthy.")

    async def _key(self) -> Finding:
        scope, settings = (await self._link.read(replies.Limits, "get_limits")).scope, self._settings
        needed = {*_WRITES, *["set_deadman"] * settings.heartbeat} if settings.trading else set()
        if missing := sorted(needed - await self._link.tools()):
            detail = f"trading = true, and the server does not offer {', '.join(missing)}."
            return Finding.failed("key", detail, "Use a credential that may trade.")
        if scope.approval_mode == "require_human":
            fix = "Give Signoff a credential that needs no approval at Sphinx. Signoff asks for it instead."
            return (Finding.failed if settings.trading else Finding.warning)("key", SECOND_APPROVAL, fix)
        caps = (scope.max_order_notional_uusdc, scope.max_daily_notional_uusdc)
        order, day = ("no cap" if cap is None else usd(cap * MICRO) for cap in caps)
        detail = f"Sphinx accepts the credential. Its own limits: {order} an order, {day} a day."
        return Finding.ok("key", detail)

    async def _balance(self) -> Finding:
        available_usd = sum((each.available_usd for each in await self._portfolio.balances()), ZERO)
        detail = f"{usd(available_usd)} is available."
        if available_usd > 0:
            return Finding.ok("balance", detail)
        return Finding.warning("balance", detail, "Deposit at Sphinx.")

    async def _markets(self) -> Finding:
        rows = await self._catalogue.rows(trading_only=True)
        for row in {row.kind: row for row in rows}.values():
            await self._portfolio.market(str(row.instrument_id))
            await self._portfolio.book(str(row.instrument_id))
        detail = f"{counted(len(rows), 'market')} trading. One of each class was read."
        return Finding.ok("markets", detail)

    async def _replies(self) -> Finding:
        """An empty list shows nothing of its rows, whose fields Sphinx's reference does not all name."""
        lists: dict[str, Rows[Any]] = {
            "market": (await self._link.read(replies.Markets, "list_markets")).rows,
            "position": (await self._link.read(replies.Positions, "get_positions")).rows,
            "fill": (await self._link.read(replies.Fills, "get_fills", limit=50)).rows,
            "open order": (await self._link.read(replies.OpenOrders, "get_open_orders")).rows,
            "margined position": (await self._link.read(replies.Margin, "get_margin")).positions,
        }
        if odd := [
            f"One {name} cannot be read: {rows.odd[0].cause}" for name, rows in lists.items() if rows.odd
        ]:
            return Finding.failed("replies", " ".join(odd), _SHAPE)
        if unseen := [name for name, rows in lists.items() if not rows]:
            detail = f"The account has no {' and no '.join(unseen)}, so how Sphinx words one is not checked."
            fix = "Before you rely on it, make a small one in Sphinx's terminal, and run this again."
            return Finding.warning("replies", detail, fix)
        return Finding.ok("replies", "Its fills, orders and positions can be read.")
