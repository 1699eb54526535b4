"""Have the cast trade on the demo's server, and move a price under one of their orders."""

import asyncio
import itertools
import logging
from contextlib import suppress
from decimal import Decimal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_console.client import OperatorClient
from signoff_console.demo.cast import CAST, Part
from signoff_console.demo.positions import open_and_move
from signoff_console.demo.trader import Declined, Trader
from signoff_console.identity import Identity
from signoff_shared.api.actions import MovePrice, RotateAgent, SetAgent
from signoff_shared.api.views import Overview
from signoff_shared.clock import SECOND_NS
from signoff_shared.errors import Refusal
from signoff_shared.orders import on_side

_RETRY_S = 5
_NEWS_AFTER_NS = 20 * SECOND_NS  # time for a newcomer to approve a plain order first
_NEWS_MOVE = Decimal("0.08")
_QUIET_AFTER_NEWS_S = 120

log = logging.getLogger(__name__)


async def play(url: str, identity: Identity) -> None:
    """Runs until it is cancelled, or the server has gone."""
    key = identity.key.unseal() if identity.key else None
    async with OperatorClient(url, identity.token) as operator, asyncio.TaskGroup() as tasks:
        for part in CAST:
            limits = part.policy.model_dump(mode="json")
            await operator.act(SetAgent(name=part.name, changes=limits, reason="Demo"), key)
            rotated = await operator.act(RotateAgent(name=part.name, reason="Demo"), key)
            assert rotated.token
            tasks.create_task(_act(part, Trader(url, rotated.token)))
        tasks.create_task(_hold_positions(operator, key))
        while True:
            await asyncio.sleep(1)
            if news := _news(await operator.overview()):
                with suppress(Refusal):  # the user may have resolved that market just now
                    await operator.act(news, key)
                await asyncio.sleep(_QUIET_AFTER_NEWS_S)


async def _hold_positions(operator: OperatorClient, key: Ed25519PrivateKey | None) -> None:
    try:
        await open_and_move(operator, key)
    except Refusal as refusal:  # the user may have halted
        log.info("The operator's positions were declined. %s", refusal.cause)


async def _act(part: Part, trader: Trader) -> None:
    """Whatever the user does to one agent, such as revoking it, the others go on."""
    try:
        for turn in itertools.count():
            try:
                await part.play(trader, turn)
            except Declined as declined:
                log.info("%s was declined. %s", part.name, declined)
                await asyncio.sleep(_RETRY_S)
    except Exception:
        log.exception("%s has stopped.", part.name)


def _news(overview: Overview) -> MovePrice | None:
    """A fall in what scout has asked to buy, once its order has waited a little."""
    for request in overview.waiting:
        if request.agent == "scout" and overview.now_ns - request.created_at_ns > _NEWS_AFTER_NS:
            terms = request.legs[0].terms
            return MovePrice(
                instrument_id=terms.instrument_id,
                price=on_side(max(terms.limit_price - _NEWS_MOVE, _NEWS_MOVE), terms.side),
                reason="Demo: scripted news",
            )
    return None
