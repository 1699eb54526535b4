"""Market ids. On a Nord account they are Nord's own, and on any other they are Signoff's.

An agent may have Nord's ids built in. Under Signoff's numbering they would name other markets.
"""

from signoff_server.tools.nord.errors import looking_for, not_found
from signoff_server.tools.registry import Call
from signoff_shared.api.views import InstrumentView


async def market_id_of(call: Call, instrument_id: int) -> int:
    if call.about.venue != "nord":
        return instrument_id
    return int((await call.markets.get_names(instrument_id)).ref)


async def instrument_of(call: Call, market_id: int) -> InstrumentView:
    """For a market that Signoff has seen, it answers while the venue is down."""
    with looking_for("market"):
        if call.about.venue == "nord":
            [instrument] = (await call.markets.instruments_of([str(market_id)])).values()
        else:
            instrument = await call.markets.get_instrument(market_id)
    if not is_perpetual(instrument):
        raise not_found("market")
    return instrument


def is_perpetual(instrument: InstrumentView) -> bool:
    """Nord has nothing else, so these tools leave out the events and futures of a paper account."""
    return instrument.kind == "perp"
