"""An afternoon on the paper venue, and the keys that lead to each screen, for snapshots and screenshots."""

import re
from decimal import Decimal

from signoff_server.desk.risk.deadman import set_deadman
from signoff_shared.api.actions import Reject
from signoff_shared.api.drafts import ProtectDraft
from tests.support.rig import EVENT, PERP
from tests.venues.paper.trader import COIN, STOCK

SCENES = {
    "waiting": [],
    "approve": ["a"],
    "approve-warned": ["down", "down", "down", "a"],
    "approve-margined": ["down", "a"],
    "approve-several": ["*", "a"],
    "reduce": ["e"],
    "reject": ["r", "down"],
    "ticket": ["enter"],
    "halt": ["H"],
    "orders": ["2"],
    "cancel": ["2", "C"],
    "positions": ["3"],
    "close": ["3", "c"],
    "protect": ["3", "p"],
    "flatten": ["F", "enter"],
    "own-order": ["O"],
    "agents": ["4"],
    "agent-limits": ["4", "e"],
    "add-agent": ["4", "n"],
    "revoke": ["4", "x"],
    "history": ["5", "down", "down"],
    "markets": ["6"],
    "scores": ["7", "end"],
    "market-of-ticket": ["down", "m"],
    "market-whole": ["a", "m"],
    "story": ["2", "enter"],
    "palette": ["ctrl+p"],
    "help": ["?"],
}


async def trade_for_a_while(rig):
    rig.stop_task("reconcile paper")  # it would race each move of the price to the equity chart
    scout = await rig.add_agent("scout", max_order_usd=Decimal(500))
    hedger = await rig.add_agent("hedger", max_order_usd=Decimal(500), max_daily_usd=Decimal(2000))
    maker = await rig.add_agent("maker", auto_under_usd=Decimal(10), auto_daily_usd=Decimal(100))
    await rig.set_limits(max_daily_usd="5000", max_position_contracts="1000")

    await rig.approve(await scout.place(100, "0.63", rationale="Futures moved first."))
    await rig.approve(await hedger.place(8, "44.55", symbol="HOUSTON-PERP"))
    await rig.approve(await maker.place(60, "0.46", symbol="CPI-HOT-1"))
    await rig.approve(await maker.place(80, "0.52", symbol="JOBS-BEAT-1", rationale="Quoting inside."))
    await rig.approve(await scout.place(150, "0.35", symbol="SPX-HIGH-1", rationale="Cheap below 0.36."))
    await rig.tick()
    for price in ("0.61", "0.60", "0.62", "0.63", "0.62", "0.64", "0.65", "0.63", "0.64"):
        rig.clock.advance(600)
        await rig.move_price(price)
        await rig.tick()
    await rig.carry_out(ProtectDraft(market=EVENT, stop_price=Decimal("0.55"), take_price=Decimal("0.8")))
    await rig.carry_out(ProtectDraft(market="HOUSTON-PERP", stop_price=Decimal(41)))
    too_large = await hedger.place(12, "35.05", symbol="WEST-PERP", rationale="Doubling the hedge.")
    await rig.act(Reject(pending_id=too_large.pending_id, reason="Too large."))

    reasons = (
        "CPI came in soft and two governors spoke dovishly this morning. Rate futures imply 71%; "
        "this market has not caught up.",
        "Wind is forecast to pick up overnight, so I am hedging the Houston long.",
        "The front has stalled offshore.",
        "Fair value is about 62.",
    )
    orders = (
        (scout, (400, "0.65"), {}),
        (hedger, (5, "41.20"), {"symbol": PERP, "action": "sell"}),
        (maker, (50, "0.69"), {"symbol": "RAIN-NYC-1", "side": "no"}),
        (maker, (900, "0.05"), {"symbol": "WIND-TX-1"}),
    )
    for (agent, terms, more), reason, pause_s in zip(orders, reasons, (310, 190, 140, 8), strict=True):
        await agent.place(*terms, rationale=reason, **more)
        rig.clock.advance(pause_s)
    await set_deadman(rig.desk, scout.caller, 60_000)
    await set_deadman(rig.desk, maker.caller, 30_000)
    rig.clock.advance(7)
    await rig.tick()


async def trade_stocks(rig):
    """Only stocks and the coin, with figures as long as they come."""
    rig.stop_task("reconcile paper")
    saver = await rig.add_agent("saver", max_order_usd=Decimal(2000), max_daily_usd=Decimal(10_000))
    stacker = await rig.add_agent("stacker", max_order_usd=Decimal(500))
    await rig.approve(await saver.place("4.267425", "187.50", symbol=STOCK, rationale="A first instalment."))
    await rig.approve(await stacker.place("0.000204026", "73600.26", symbol=COIN, rationale="$15 a day."))
    await rig.approve(await stacker.place("0.001360175", "72520.26", symbol=COIN, rationale="On a dip."))
    await rig.tick()
    for price in ("188.10", "187.65", "189.20", "190.05"):
        rig.clock.advance(600)
        await rig.move_price(price, STOCK)
        await rig.tick()
    await rig.carry_out(ProtectDraft(market=COIN, stop_price=Decimal("70000.25")))
    reason = "Earnings beat, and the position is still under its third of the plan."
    await saver.place("2.5", "190.25", symbol=STOCK, rationale=reason)
    rig.clock.advance(40)
    await stacker.place("0.000203515", "73540.26", symbol=COIN, rationale="$15 a day.")
    await rig.tick()


async def enter(console, scene):
    await console.until(lambda: "can lose" in console.text.lower(), "a ticket")
    for key in SCENES[scene]:
        await console.press(key)
        await console.wait(0)
    if hasattr(console.app.screen, "arming"):
        await console.armed()
        await console.no_longer_sees("Read it.")
    if scene.startswith("market"):
        await console.sees("spread", "latest")
        await console.until(lambda: not re.search(r"\? +\?|searching", console.text))
    if scene in ("positions", "scores"):
        await console.sees("latest")
    if scene in ("orders", "history") and console.app.screen.has_class("-wide"):
        await console.sees("Agent says")
    if scene == "positions" and console.app.screen.has_class("-wide"):
        await console.sees("bought")


async def leave(console):
    for _ in console.app.screen_stack[1:]:
        await console.press("escape")
    await console.closed()
    await console.press("1", "escape", "home")
