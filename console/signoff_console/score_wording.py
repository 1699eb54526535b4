"""The scoreboard in words, the same in the command and in the console."""

from collections.abc import Sequence
from decimal import Decimal

from signoff_shared.api.scores import Score
from signoff_shared.api.views import Range, ReportRow
from signoff_shared.clock import MINUTE_NS, span
from signoff_shared.money import usd
from signoff_shared.orders import Mode
from signoff_shared.text import counted

OUTSIDE = "(outside)"  # no agent's name has brackets

_TOO_FEW = " Too few to judge."


def money_word(mode: Mode) -> str:
    return "LIVE" if mode == "live" else f"{mode.upper()}, simulated money"


def total(amounts: Sequence[Range]) -> Range:
    """Only ever of one mode, since paper and live dollars do not add up."""

    def add(ends: list[Decimal | None]) -> Decimal | None:
        return None if None in ends else sum(filter(None, ends), Decimal(0))

    return Range(
        low_usd=add([each.low_usd for each in amounts]), high_usd=add([each.high_usd for each in amounts])
    )


def won(score: Score) -> str:
    """Such as "57% of 7"."""
    return "-" if score.win_rate is None else f"{score.win_rate:.0%} of {score.wins + score.losses:,}"


def income(row: Score | ReportRow) -> dict[str, Decimal]:
    """Funding includes interest."""
    return {"dividends": row.dividends_usd, "funding": row.funding_usd - row.dividends_usd}


def kinds_of_income(rows: Sequence[Score | ReportRow]) -> list[str]:
    """Those that any of the rows has."""
    return [name for name in ("dividends", "funding") if any(income(row)[name] for row in rows)]


def net(score: Score) -> str:
    parts = [f"{usd(score.realised_usd, signed=True)} realised"]
    parts += [f"{score.unrealised_range.text(signed=True)} unrealised"]
    parts += [f"{usd(amount, signed=True)} {name}" for name, amount in income(score).items() if amount]
    return f"{', '.join(parts)}, {usd(score.fees_usd)} in fees."


def findings(score: Score, now_ns: int) -> dict[str, str]:
    """A sentence or two under each label, for whatever there is to say."""
    found = {}
    if trips := score.wins + score.losses:
        few = _TOO_FEW * ("win_rate" in score.rests_on_few)
        found["Won"] = f"{score.wins:,} of {counted(trips, 'round trip')}.{few}"
    if score.approved or score.rejected or score.expired:
        found["Requests"] = (
            f"{score.approved:,} approved, {score.rejected:,} rejected, {score.expired:,} expired."
        )
    if score.rejected or score.expired:
        found["Declined"] = _declined(score, now_ns)
    if score.brier is not None and score.market_brier is not None:
        own, theirs = f"{score.brier:.3f}", f"{score.market_brier:.3f}"
        verdict = "Level with" if own == theirs else "Beat" if score.brier < score.market_brier else "Lost to"
        found["Forecasts"] = (
            f"{verdict} the market over {counted(score.forecasts, 'settled market')}: "
            f"Brier {own} against {theirs}.{_TOO_FEW * ('brier' in score.rests_on_few)}"
        )
    return found


def _declined(score: Score, now_ns: int) -> str:
    known = score.rejected + score.expired - score.declined_unknown
    if not known:
        return "No book was kept for them, so what they would have made is unknown."
    words = f"Hypothetical: {score.declined_filled:,} of {known:,} would have filled"
    if score.declined_filled:
        words += f", and made {score.declined_pnl_range.text(signed=True)} after fees"
    words += "." + _TOO_FEW * ("declined_pnl_usd" in score.rests_on_few)
    if (age_ns := now_ns - (score.declined_marked_at_ns or now_ns)) >= 2 * MINUTE_NS:
        words += f" Prices are up to {span(age_ns)} old."
    return words + f" {score.declined_unknown:,} more had no book." * bool(score.declined_unknown)
