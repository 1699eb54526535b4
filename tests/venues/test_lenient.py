"""One odd row, or one odd field, hides nothing else in a venue's reply."""

from decimal import Decimal

import pytest
from pydantic import BaseModel, ValidationError

from signoff_server.venues.remote.lenient import OddPositions, OddRow, OrNone, Rows
from signoff_shared.orders import Terms


class Holding(BaseModel):
    size: Decimal
    mark: OrNone[Decimal] = None


class Reply(BaseModel):
    holdings: Rows[Holding]


def test_odd_rows_are_set_aside_and_logged_without_their_values(caplog):
    sent = [{"size": "1", "mark": "n/a"}, {"size": "a secret"}, None, {"size": "2", "mark": "0.5"}]
    rows = Reply.model_validate({"holdings": sent}).holdings
    assert [(row.size, row.mark) for row in rows] == [(1, None), (2, Decimal("0.5"))]
    assert [each.row for each in rows.odd] == sent[1:3]
    assert "size" in rows.odd[0].cause and "size" in caplog.text and "secret" not in caplog.text


def test_null_is_an_empty_list_and_another_reply_is_not():
    assert Reply.model_validate({"holdings": None}).holdings == []
    for body in ({}, {"holdings": "none"}):
        with pytest.raises(ValidationError):
            Reply.model_validate(body)


@pytest.mark.parametrize(
    ("kind", "action", "reduce_only", "passes"),
    [
        ("event", "buy", False, False),
        ("event", "sell", False, True),
        ("perp", "sell", False, False),
        ("perp", "buy", True, True),
    ],
)
def test_only_exits_pass_beside_a_position_that_cannot_be_read(kind, action, reduce_only, passes):
    terms = Terms(instrument_id=1, side="yes", action=action, count=1, limit_price=1, reduce_only=reduce_only)
    odd = OddPositions("Kalshi")
    odd.note([OddRow({}, "size is missing.")])
    assert (odd.objection(kind, terms) is None) == passes
    odd.note([])
    assert odd.objection(kind, terms) is None
