"""An account's table. Nothing here connects."""

import pytest
from pydantic import ValidationError

from signoff_server.venues.kalshi.settings import KalshiSettings


@pytest.mark.parametrize(
    "host", ["external-api.kalshi.com", "external-api.kalshi.com.", "API.elections.Kalshi.com/trade-api/v2"]
)
def test_real_money_cannot_be_labelled_demo(host):
    table = {"venue": "kalshi", "base_url": f"https://{host}"}
    with pytest.raises(ValidationError, match="real money"):
        KalshiSettings(**table, environment="demo")
    for environment in ("live", "paper"):
        assert KalshiSettings(**table, environment=environment).base_url == table["base_url"]


def test_demo_may_name_its_own_host():
    url = "https://demo-api.kalshi.co"
    assert KalshiSettings(venue="kalshi", environment="demo", base_url=url).base_url == url
