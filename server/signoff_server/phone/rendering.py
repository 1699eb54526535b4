"""The templates, and the few sums that drawing takes. Whatever a template prints is text, never markup."""

import json
import re
from decimal import ROUND_DOWN, Decimal
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic import BaseModel

from signoff_shared import clock, money, story, text, wording
from signoff_shared.api import actions
from signoff_shared.api.sentences import Role, profit
from signoff_shared.api.ticket import Ticket, total
from signoff_shared.api.views import InstrumentView, Point, Range
from signoff_shared.journal import sha256
from signoff_shared.money import ONE, ZERO


class Bar(NamedTuple):
    """Percentages of a cap."""

    used: int
    reserved: int


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("signoff_server.phone"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    modules = {"actions": actions, "clock": clock, "money": money, "stories": story, "text": text}
    functions = (profit, total, bar, chart_line, decision, gain_role, quarters, ticket_version, typed_count)
    environment.globals |= modules | {"wording": wording} | {each.__name__: each for each in functions}
    environment.filters["json"] = lambda model: json.dumps(model.model_dump(mode="json"))  # in ASCII
    return environment


def _as_text(value: object) -> object:
    """Escaping alone would let through a character that turns the rest of a line around."""
    return text.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def decision(ticket: Ticket) -> BaseModel:
    return actions.Decision.of(ticket, [warning.name for warning in ticket.warnings])


def ticket_version(ticket: Ticket) -> str:
    """It changes with what must be read again. Prices may move: the server checks them at the approval."""
    request, warned = ticket.request, sorted(warning.name for warning in ticket.warnings)
    legs = [(leg.count, leg.replaces) for leg in ticket.legs]
    return sha256(repr([request.pending_id, legs, ticket.limit_price, warned, request.approved_by]))[:16]


def typed_count(ticket: Ticket) -> str:
    """A pattern for its count, with or without separators."""
    count = sum((leg.count for leg in ticket.legs), ZERO)
    spellings = money.plain(count), money.quantity(count), money.plain(count).replace(".", ",")
    return rf"\s*({'|'.join(map(re.escape, dict.fromkeys(spellings)))})\s*"


def quarters(count: Decimal, market: InstrumentView) -> list[tuple[str, str]]:
    """Parts of a count to choose from. Those of a fraction of a share or a coin are no finer than it is."""
    step = ONE.scaleb(-len(money.plain(count).partition(".")[2])) if market.kind == "spot" else ONE
    parts = [money.plain((count * part / 4).quantize(step, ROUND_DOWN)) for part in (1, 2, 3)]
    return [*zip("¼½¾", parts, strict=True), ("All", "")] if count >= 4 * step else []


def gain_role(amount: Range) -> Role:
    """What reads as $0.00 has no colour."""
    if amount.low_usd is not None and amount.low_usd >= money.CENT / 2:
        return "good"
    return "bad" if amount.high_usd is not None and amount.high_usd <= -money.CENT / 2 else "text"


def bar(used: Decimal | int, reserved: Decimal | int, cap: Decimal | int) -> Bar:
    if not cap:
        return Bar(100, 0)
    filled, with_reserved = (min(round(100 * Decimal(part) / cap), 100) for part in (used, used + reserved))
    return Bar(filled, with_reserved - filled)


def chart_line(points: list[Point]) -> str:
    """For a polyline in a box of 100 by 100."""
    values = [point.value for point in points]
    low, spread = min(values), max(values) - min(values)
    heights = [(value - low) / spread * 100 if spread else 50 for value in values]
    return " ".join(
        f"{100 * at / (len(values) - 1):.1f},{100 - height:.1f}" for at, height in enumerate(heights)
    )
