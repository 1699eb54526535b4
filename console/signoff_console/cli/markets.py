"""Find the market that somebody typed."""

from signoff_console.cli.arguments import as_id
from signoff_console.cli.connection import OperatorConnection
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.text import clip, did_you_mean


def instrument_id(connection: OperatorConnection, account: str | None, typed: str) -> int:
    """By its id, or by its whole symbol in any case."""
    if number := as_id(typed):
        return number
    wanted = typed.strip().upper()
    for query in (wanted, None):  # the whole list only to suggest a spelling from
        try:
            markets = connection.wait(connection.api.markets(account, query))
        except Refusal as refusal:
            if refusal.code is Code.VENUE_UNAVAILABLE:
                refusal.hint = "A symbol is looked up at the venue. Name the market by its id instead."
            raise
        ids = {market.symbol.upper(): market.instrument_id for market in markets}
        if wanted in ids:
            return ids[wanted]
    raise Refusal(
        Code.NOT_FOUND,
        f"No market has the symbol {clip(typed, 60)}.{did_you_mean(wanted, ids)}",
        hint="`signoff paper markets` lists the paper account's ids and symbols.",
    )
