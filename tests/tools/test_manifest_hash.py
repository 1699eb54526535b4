"""An agent takes a new manifest_hash to mean new terms, so a field added to `Market` must not change it."""

import pytest

from signoff_server.tools.sphinx.markets import _manifest_hash
from signoff_server.venues.paper.catalogue import market_of
from signoff_shared.clock import SECOND_NS


@pytest.mark.parametrize(
    ("stem", "released"), [("RAIN-NYC", "111b3fe5fc98af7c"), ("SOL-PERP", "946708138c9497c9")]
)
def test_the_same_terms_have_the_hash_that_was_released(stem, released):
    assert _manifest_hash(market_of(stem, 1, 1_798_000_000 * SECOND_NS, None, None)) == released
