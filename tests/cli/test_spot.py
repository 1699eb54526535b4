"""Stocks and coins in the commands."""

import csv

from tests.support.spot import assert_speaks_of_spot
from tests.tui.scenes import trade_stocks

# A command, and what it must print.
COMMANDS = {
    "markets '$widget'": "WIDGET spot $190.03 $190.07 $190.05 never",
    "pending": "BUY 0.000203515 MOCK at $73,540.26",
    "show 4": "BUY 2.5 shares at $190.25",
    "status": "0.000203515 MOCK $73,530.26 $73,520.26",
    "order buy 0.5 basket --limit '$512.50' --side yes --yes": "BUY 0.5 shares at $512.50",
    "protect '$WIDGET' --stop 180 --take '$1,234.50' --yes": "$1,234.50",
    "close mockusd --yes": "0.000203515 MOCK",
    "show 2": "BUY 0.000204026 MOCK at $73,530.26",
    "report": "stacker 2 $29.96",
    "report --by trade": "sell 0.000203515 at $73,510.26",
    "scoreboard": "+$11.22",
}


async def test_the_commands_speak_of_shares_and_coins(rig, signoff):
    await trade_stocks(rig)
    for line, expected in COMMANDS.items():
        said = (await signoff(line)).words
        assert expected in said
        assert_speaks_of_spot(said)
        await rig.tick()
    rows = csv.DictReader((await signoff("report --by trade --format csv")).stdout.splitlines())
    trades = [(row["action"], row["side"], row["count"], row["price"]) for row in rows]
    assert ("sell", "", "0.000203515", "73510.26") in trades
    for line in ("order buy 1 widget --limit 188", "close widget", "protect widget --stop 170"):
        assert "has no side" in (await signoff(f"{line} --side no --yes", status=1)).words
