"""What an operator types as MARKET names one market, or is refused with the choices."""

import pytest

from signoff_server.desk.marketdata.resolving import resolve_market
from signoff_shared.codes import Code
from tests.support.rig import EVENT, FROZEN_PAPER, PERP, ManualClock, Rig, refused
from tests.venues.kalshi.listings import BTC, FED, HOLD
from tests.venues.kalshi.stand_in import StandIn
from tests.venues.support import Loopback


async def named(rig, typed, account=None, **more):
    found = await resolve_market(rig.desk, typed, account, **more)
    return found.account.name, found.instrument.symbol


async def test_a_symbol_in_any_case_or_an_id_names_its_market_also_while_the_venue_is_away(rig):
    assert await named(rig, ' "fed-Cut-1", ') == ("paper", EVENT)
    number = await rig.instrument_id(EVENT)
    await rig.set_fault("down")
    await rig.restart()
    for typed in (str(number), f"#{number}", EVENT.lower()):
        assert await named(rig, typed) == ("paper", EVENT)
    with refused(Code.VENUE_UNAVAILABLE) as caught:
        await named(rig, "fed-cat-1")
    assert "Account paper: " in caught.value.cause and caught.value.details["nearest"] == [EVENT]


async def test_what_names_no_market_is_refused_with_the_nearest_symbols(rig):
    for typed, nearest in {"nrth-perp": PERP, "fed-cut": EVENT, "bitcoin": "BTC-UP-1"}.items():
        with refused(Code.NOT_FOUND) as caught:
            await named(rig, typed)
        assert f"No market has the symbol {typed}. Did you mean {nearest}" in caught.value.cause
    for typed, code, words in (
        ("9999", Code.NOT_FOUND, "No market has the id 9999."),
        (" ", Code.INVALID_ARGUMENT, "No market is named."),
        ("\x1b[2J\x00", Code.NOT_FOUND, r"\x1b[2J\x00"),
        ("https://example.com/markets/a", Code.NOT_FOUND, "takes no link to that site"),
        ("https://kalshi.com/markets/kxfed", Code.NOT_FOUND, "Account paper takes no link"),
    ):
        with refused(code) as caught:
            await named(rig, typed)
        assert words in caught.value.cause


async def test_a_symbol_on_two_accounts_needs_the_account_unless_only_one_is_preferred(tmp_path):
    async with Rig(tmp_path, FROZEN_PAPER + FROZEN_PAPER.replace("s.paper", "s.spare")) as rig:
        first = await rig.instrument_id(EVENT)
        with refused(Code.INVALID_ARGUMENT) as caught:
            await named(rig, EVENT)
        second = await rig.instrument_id(EVENT, "spare")
        assert f"{EVENT} on paper (id {first}), {EVENT} on spare (id {second})" in caught.value.cause
        assert await named(rig, EVENT, "spare") == ("spare", EVENT)
        assert await named(rig, EVENT, prefer={second}) == ("spare", EVENT)
        with refused(Code.NOT_FOUND) as caught:
            await named(rig, str(first), "spare")
        assert "on account paper" in caught.value.cause


@pytest.fixture
async def with_kalshi(tmp_path):
    stand_in = StandIn(clock := ManualClock())
    async with Loopback(stand_in) as served:
        config = FROZEN_PAPER + stand_in.config(served.url, tmp_path)
        async with Rig(tmp_path / "home", config, clock) as rig:
            yield rig


async def test_a_link_names_its_market_and_an_events_link_is_refused_with_its_markets(with_kalshi):
    rig, event = with_kalshi, "https://kalshi.com/markets/kxfed/fed-meeting/kxfed-27mar?utm_source=a"
    assert await named(rig, f"<https://kalshi.com/markets/{FED.lower()}>") == ("kalshi", FED)
    assert await named(rig, HOLD.lower()) == ("kalshi", HOLD)
    with refused(Code.INVALID_ARGUMENT) as caught:
        await named(rig, event)
    assert FED in caught.value.cause and HOLD in caught.value.cause
    assert await named(rig, event, prefer={await rig.instrument_id(HOLD, "kalshi")}) == ("kalshi", HOLD)
    with refused(Code.NOT_FOUND):
        await named(rig, "kalshi.com/markets/KXNONE-27-A")
    await rig.set_fault("down")  # of the paper venue, which must not hide the other's market
    assert await named(rig, BTC.lower()) == ("kalshi", BTC)
