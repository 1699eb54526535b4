"""A simulated past for the demo's desk, so that its scoreboard has something to show.

The orders take the usual path to the paper venue, on a clock that starts in the past. Only the agents'
choices and the operator's are scripted: prices, fills and outcomes are the venue's.
"""

from contextlib import suppress
from decimal import Decimal
from itertools import cycle
from random import Random

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_server.config import load_config
from signoff_server.core.intent import Intent
from signoff_server.core.records import MarketQuery
from signoff_server.desk.admin.actions import act_signed
from signoff_server.desk.approval.market_names import names_of
from signoff_server.desk.approval.recheck import read_leg_markets, recheck_request
from signoff_server.desk.approval.stage import stage
from signoff_server.desk.approval.submit import Submission, submit
from signoff_server.desk.context.auth import authenticate_agent
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.context.requests import find_request
from signoff_server.desk.marketdata.following import follow_all
from signoff_server.desk.marketdata.markets import MarketData
from signoff_server.desk.posttrade.reconcile import reconcile
from signoff_server.desk.runtime.startup import open_desk
from signoff_server.desk.runtime.tasks import keep_running
from signoff_server.desk.runtime.timers import sweep
from signoff_server.desk.runtime.writer_lock import database_of
from signoff_server.store import books
from signoff_shared.api.actions import AddAgent, AnyAction, Approve, Outcome, Reject, Statement
from signoff_shared.clock import HOUR_NS
from signoff_shared.errors import Refusal
from signoff_shared.home import Home
from signoff_shared.money import CENT
from signoff_shared.orders import Side, State
from signoff_shared.policy import AgentPolicy, Toolset
from signoff_shared.signing import sign

_TURN_NS = 13 * HOUR_NS
_WHY = "Scripted history for the demo."
# What each trades, and whether it sells at its next turn. Nothing on margin, which is slow to simulate.
_HABITS = (
    (("RAIN-NYC", "BTC-UP"), False),
    (("WIND-TX",), False),
    (("OIL-80", "LAUNCH"), True),
    (("BASKET",), False),
)
_DECISIONS = ("approve", "approve", "approve", "reject", "approve", "approve", "approve", "leave")


async def play(
    home: Home, key: Ed25519PrivateKey, agents: dict[str, Toolset], start_ns: int, end_ns: int
) -> None:
    """On a home that was made at `start_ns`. The agents take turns."""
    now_ns, config = start_ns, load_config(home.config_file)
    with database_of(home, config) as database:
        async with open_desk(home, config, database, lambda: now_ns) as desk, keep_running(desk) as tasks:
            script, [account] = _Script(desk, key), desk.accounts.values()
            tasks[f"reconcile {account.name}"].cancel()  # one pass a turn is enough
            callers = [await script.add_agent(name, toolset) for name, toolset in agents.items()]
            turns = cycle(zip(callers, cycle(_HABITS)))
            while now_ns < end_ns:
                caller, (stems, closes) = next(turns)
                with suppress(Refusal):  # a market may have just ended
                    await script.trade(caller, stems, closes=closes)
                now_ns += _TURN_NS
                await sweep(desk)
                await reconcile(desk, account)
                await follow_all(desk, account)


class _Script:
    def __init__(self, desk: Desk, key: Ed25519PrivateKey) -> None:
        self._desk, self._key, self._dice, self._decisions = desk, key, Random(7), cycle(_DECISIONS)

    async def add_agent(self, name: str, toolset: Toolset) -> Caller:
        policy = AgentPolicy(max_order_usd=Decimal(500))
        added = await self._act(AddAgent(name=name, toolset=toolset, policy=policy, reason="Demo"))
        return authenticate_agent(self._desk, added.token)

    async def trade(self, caller: Caller, stems: tuple[str, ...], *, closes: bool) -> None:
        holdings = await self._desk.store.read(lambda tx: books.holdings(tx, caller.account))
        for held in (each for each in holdings if closes and each.owner == caller.agent):
            await self._ask(
                caller, Intent(held.instrument_id, held.side, "sell", held.count, None), "approve"
            )
            return
        await self._ask(caller, await self._entry(caller, self._dice.choice(stems)), next(self._decisions))

    async def _entry(self, caller: Caller, stem: str) -> Intent:
        listing, *_ = (
            await MarketData(self._desk, caller.account).list_markets(MarketQuery(text=stem))
        ).items
        if listing.market.kind == "spot":
            return Intent(listing.instrument_id, "yes", "buy", Decimal("0.25"), None)
        side: Side = self._dice.choice(("yes", "no"))
        mark = (await self._desk.account(caller.account).book(listing.market.ref)).mark(side)
        chance = mark and min(mark.quantize(CENT) + self._dice.randint(4, 12) * CENT, 99 * CENT)
        count = Decimal(self._dice.randrange(40, 120, 10))
        return Intent(listing.instrument_id, side, "buy", count, None, probability=chance)

    async def _ask(self, caller: Caller, intent: Intent, decision: str) -> None:
        token = (await stage(self._desk, caller, intent)).confirm_token
        request = (await submit(self._desk, caller, Submission(intent, token, None, _WHY))).request
        if request.state is State.PENDING and decision == "approve":
            await self._act(await self._approval(request.pending_id))
        elif decision == "reject":
            await self._act(Reject(pending_id=request.pending_id, reason="Not convinced."))

    async def _approval(self, pending_id: int) -> Approve:
        """Without a ticket, whose chart would have the venue simulate every trade since the last one."""
        desk = self._desk
        stored = await desk.store.read(lambda tx: find_request(tx, pending_id))
        seen, counts = await read_leg_markets(desk, stored, fresh=False), [leg.count for leg in stored.legs]
        recheck = await desk.store.read(lambda tx: recheck_request(desk, tx, stored, seen, counts))
        return Approve(
            pending_id=pending_id,
            digest=stored.request.digest,
            counts=counts,
            accepted_warnings=[warning.name for warning in recheck.warnings],
            shown=recheck.figures,
            markets=names_of([each.market for each in seen]),
        )

    async def _act(self, action: AnyAction) -> Outcome:
        desk = self._desk
        [operator] = desk.principals.operators.values()
        statement = Statement(
            server_id=desk.server_id,
            operator=operator.name,
            nonce=desk.new_secret(),
            issued_at_ns=desk.clock(),
            head=desk.events.head,
            action=action,
        )
        return await act_signed(desk, operator, sign(statement, self._key))
