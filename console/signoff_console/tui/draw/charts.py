"""Gauges, price lines and book depth, in exact arithmetic. Each reads without colour."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from decimal import Decimal
from math import ceil

from rich.text import Text

from signoff_console.tui.draw.abridging import about
from signoff_console.tui.draw.lines import centred, fit, line, spread
from signoff_shared.api.ticket import Depth
from signoff_shared.api.views import Point
from signoff_shared.clock import span
from signoff_shared.money import usd_price

_NEAR_CAP = Decimal("0.8")


def gauge(used: Decimal, reserved: Decimal, cap: Decimal, width: int) -> Text:
    """Solid for what is used, dashed for what is reserved. Anything above zero takes a cell."""
    total = used + reserved
    filled = min(ceil(total * width / cap), width) if cap else width
    solid = min(ceil(used * width / cap), filled - bool(reserved)) if cap else width
    role = "bad" if total > cap else "warn" if total >= cap * _NEAR_CAP else "accent"
    return line(("■" * solid, role), ("□" * (filled - solid), role), ("·" * (width - filled), "muted"))


def percent(amount: Decimal | None, cap: Decimal) -> str:
    return "?" if amount is None or not cap else f"{ceil(amount * 100 / cap)}%"


def line_chart(
    points: Sequence[Point],
    width: int,
    height: int,
    show: Callable[[Decimal], str] = usd_price,
    limit: Decimal | None = None,
) -> list[Text]:
    """A value over time, with `limit` as a dashed line. The last row is the time axis."""
    if len(points) < 2 or height < 3:
        return centred([line(("No history to chart yet", "muted"))], width, height)
    values = [point.value for point in points]
    bounds = values if limit is None else [*values, limit]
    low, high, rows = min(bounds), max(bounds), height - 1

    def row_of(value: Decimal) -> int:
        return round((high - value) * (rows - 1) / (high - low)) if high > low else rows // 2

    labels = {row_of(value): line((show(value), "muted")) for value in (min(values), max(values))}
    labels[row_of(values[-1])] = line((show(values[-1]), "accent.strong"))
    limit_row = None if limit is None else row_of(limit)
    if limit is not None:
        labels[row_of(limit)] = line((f"{show(limit)} limit", "warn"))
    columns = max(width - max(label.cell_len for label in labels.values()) - 1, 2)
    grid = _trace([row_of(value) for value in _resample(points, columns)], rows)

    lines = []
    for row, cells in enumerate(grid):
        drawn = line(("".join(cells).replace(" ", "╌" if row == limit_row else " "), "accent"))
        drawn.highlight_regex("╌+", "warn")
        lines.append(line(drawn, " ", labels.get(row, "")))
    start = line((f"{span(points[-1].at_ns - points[0].at_ns)} earlier", "muted"))
    return [*lines, spread(start, line(("latest", "muted")), columns)]


def _resample(points: Sequence[Point], columns: int) -> list[Decimal]:
    times = [point.at_ns for point in points]
    moments = (times[0] + (times[-1] - times[0]) * column // (columns - 1) for column in range(columns))
    return [points[bisect_right(times, at_ns) - 1].value for at_ns in moments]


def _trace(row_by_column: list[int], rows: int) -> list[list[str]]:
    grid = [[" "] * len(row_by_column) for _ in range(rows)]
    previous = row_by_column[0]
    for column, row in enumerate(row_by_column):
        for between in range(min(row, previous), max(row, previous)):
            grid[between][column] = "│"
        grid[previous][column], grid[row][column] = (
            "──" if row == previous else "╯╭" if row < previous else "╮╰"
        )
        previous = row
    return grid


def depth(
    bids: Sequence[Depth],
    asks: Sequence[Depth],
    is_reached: Callable[[str, Decimal], bool],
    width: int,
    height: int,
) -> list[Text]:
    """Asks above bids. A pointer marks each level that the order's limit reaches."""
    levels = max((height - 1) // 2, 1)
    shown = [("ask", level) for level in reversed(asks[:levels])] + [
        ("bid", level) for level in bids[:levels]
    ]
    if not shown:
        return centred([line(("No depth to show", "muted"))], width, height)
    largest = max(level.count for _, level in shown) or 1
    price_width = max(len(usd_price(level.price)) for _, level in shown)
    counts = [about(level.count, width - price_width - 7) for _, level in shown]
    count_width = max(map(len, counts))
    bar_width = max(width - price_width - count_width - 8, 0)
    lines = [
        line(
            ("▸ " if is_reached(side, level.price) else "  ", "warn"),
            (f"{side} ", "muted"),
            fit(line(usd_price(level.price)), price_width, right=True),
            fit(line(count), count_width + 1, right=True),
            (f" {bar}" if bar else "", "bad" if side == "ask" else "good"),
        )
        for (side, level), count in zip(shown, counts, strict=True)
        for bar in ["■" * ceil(level.count * bar_width / largest)]
    ]
    if bids and asks:
        middle = f"spread {usd_price(asks[0].price - bids[0].price)}"
    else:
        middle = "no bids" if asks else "no asks"
    lines.insert(len(asks[:levels]), line((f"  {middle}", "muted")))
    return lines
