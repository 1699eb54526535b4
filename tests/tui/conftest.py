from decimal import Decimal

import pytest
from textual.css.stylesheet import Stylesheet


@pytest.fixture(scope="session", autouse=True)
def _parse_each_stylesheet_once():
    """Textual caches by app."""
    parse, parsed = Stylesheet._parse_rules, {}

    def parse_or_recall(sheet, *source, **options):
        key = (source, *options.items(), *sheet._variables.items())
        if key not in parsed:
            parsed[key] = parse(sheet, *source, **options)
        return parsed[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Stylesheet, "_parse_rules", parse_or_recall)
        yield


@pytest.fixture
async def scout(rig, monkeypatch):
    monkeypatch.setattr("signoff_server.desk.queries.ticket.CHART_BARS", 3)  # simulating six hours is slow
    return await rig.add_agent("scout", max_order_usd=Decimal(1000), max_daily_usd=Decimal(10_000))


@pytest.fixture
def sent(rig):
    """The count of each order that reached the venue, in order."""
    return lambda: [order.terms.count for order in rig.received()]
