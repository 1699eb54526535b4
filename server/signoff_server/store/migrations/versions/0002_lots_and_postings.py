"""Lots, postings, payments and marks. The server builds the books from the fills when it next starts.

Format 0001 kept a few facts only in its running totals. They are worked out here, before the totals go.
"""

from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ROW_NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")
MICRO = Decimal("0.000001")

Row = Any
Place = tuple[int, str]  # an instrument's id, and a side


def upgrade() -> None:
    _add_tables()
    _add_exits()
    _add_scoreboard()
    _add_phones()
    _add_corporate_actions()
    tables = sa.MetaData()
    tables.reflect(op.get_bind())
    for account in _select(tables, "accounts"):
        _convert(tables, account)
    op.execute("DELETE FROM holdings")
    with op.batch_alter_table("accounts") as batch:
        for name in ("has_baseline", "realised_usd", "last_pnl_usd", "opening_pnl_usd"):
            batch.drop_column(name)
    # SQLite has no names for constraints, and must be given one to drop it by.
    with op.batch_alter_table("fills", naming_convention={"uq": "fills_account_ref_part_key"}) as batch:
        batch.drop_constraint("fills_account_ref_part_key", type_="unique")
        batch.drop_column("part")
        batch.drop_column("volume_usd")
        batch.create_unique_constraint("fills_account_ref_key", ["account", "ref"])
    op.create_index("fills_by_instrument", "fills", ["instrument_id", "at_ns"])
    op.create_index("fills_by_tag", "fills", ["tag", "account"])
    op.create_index("fills_by_instrument_and_tag", "fills", ["instrument_id", "tag"])
    op.create_index("fills_by_time", "fills", ["account", "at_ns"])
    op.create_index("fills_by_awaited_order", "fills", ["awaited_order_ref", "account"])


def _required(name: str, kind: Any, default: Any = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def _link(name: str, table: str, *, nullable: bool = True) -> sa.Column[Any]:
    return sa.Column(name, sa.BigInteger(), sa.ForeignKey(f"{table}.id"), nullable=nullable)


def _add_tables() -> None:
    op.create_table(
        "journal_blocks",
        sa.Column("last_seq", ROW_NUMBER, primary_key=True, autoincrement=False),
        _required("after_seq", sa.BigInteger()),
        _required("words", sa.String()),
    )
    for name in (
        *("books_start_at_ns", "payments_seen_to_ns", "valued_at_ns", "day_opened_at_ns"),
        *("cash_usd", "unexplained_cash_usd", "opening_unrealised_usd"),
    ):
        op.add_column("accounts", _required(name, sa.BigInteger(), "0"))
    for name in ("positions_opened_at_ns", "cash_opened_at_ns"):
        op.add_column("accounts", sa.Column(name, sa.BigInteger()))
    op.add_column("accounts", _required("generation", sa.Integer(), "0"))
    op.add_column("accounts", _required("needs_rebuild", sa.Boolean(), sa.false()))
    op.add_column("instruments", _required("nets_yes_against_no", sa.Boolean(), sa.false()))
    for name in ("event_ref", "exclusive_set", "unit"):
        op.add_column("instruments", sa.Column(name, sa.String()))
    op.create_index("instruments_by_event", "instruments", ["event_ref", "account"])
    for name in ("probability", "fillable_count", "fillable_price"):
        op.add_column("legs", sa.Column(name, sa.String()))
    op.add_column("legs", sa.Column("fillable_fee_usd", sa.BigInteger()))
    with op.batch_alter_table("fills") as batch:
        batch.add_column(_required("generation", sa.Integer(), "0"))
        batch.add_column(_required("is_void", sa.Boolean(), sa.false()))
        batch.add_column(sa.Column("awaited_order_ref", sa.String()))
        batch.add_column(_required("fee_count", sa.String(), "0"))
        batch.alter_column("price", existing_type=sa.String(), nullable=True)

    def of_an_account() -> list[sa.Column[Any]]:
        return [
            sa.Column("id", ROW_NUMBER, primary_key=True),
            _required("account", sa.String()),
            _required("generation", sa.Integer()),
            _required("at_ns", sa.BigInteger()),
            _link("instrument_id", "instruments"),
        ]

    op.create_table(
        "payments",
        *of_an_account(),
        _required("ref", sa.String()),
        _required("kind", sa.String()),
        _required("amount_usd", sa.BigInteger()),
        _required("owners", sa.JSON()),
        sa.Column("held_at_ns", sa.BigInteger()),
        sa.UniqueConstraint("account", "ref"),
    )
    op.create_index("payments_by_instrument", "payments", ["instrument_id", "at_ns"])
    op.create_table(
        "fee_estimates",
        _link("fill_id", "fills", nullable=False),
        _required("is_in_coin", sa.Boolean()),
        *(_required(name, sa.String()) for name in ("account", "as_taker", "as_maker", "least", "most")),
        sa.PrimaryKeyConstraint("fill_id", "is_in_coin"),
    )
    op.create_table(
        "postings",
        *of_an_account(),
        _link("fill_id", "fills"),
        _link("payment_id", "payments"),
        *(
            _required(f"{name}_usd", sa.BigInteger())
            for name in ("volume", "realised", "fee", "funding", "cash")
        ),
        *(sa.Column(name, sa.BigInteger()) for name in ("lot_fill_id", "lot_opened_at_ns")),
        *(sa.Column(name, sa.String()) for name in ("owner", "lot_side", "lot_count", "lot_price", "price")),
    )
    op.create_index("postings_by_instrument", "postings", ["instrument_id", "at_ns"])
    op.create_index("postings_by_time", "postings", ["at_ns"])
    op.create_index("postings_by_owner", "postings", ["instrument_id", "owner", "at_ns"])
    op.create_table(
        "lots",
        _link("fill_id", "fills", nullable=False),
        _link("instrument_id", "instruments", nullable=False),
        _required("opened_at_ns", sa.BigInteger()),
        *(_required(name, sa.String()) for name in ("side", "count")),
        *(sa.Column(name, sa.String()) for name in ("owner", "price")),
        sa.PrimaryKeyConstraint("fill_id"),
    )
    op.create_index("ix_lots_instrument_id", "lots", ["instrument_id"])
    op.create_table(
        "marks",
        _link("instrument_id", "instruments", nullable=False),
        *(_required(name, sa.String()) for name in ("low", "high")),
        *(sa.Column(name, sa.String()) for name in ("source", "last_price", "opening_low", "opening_high")),
        sa.Column("marked_at_ns", sa.BigInteger()),
        sa.PrimaryKeyConstraint("instrument_id"),
    )


def _add_scoreboard() -> None:
    def numbers(*names: str) -> list[sa.Column[Any]]:
        return [_required(name, sa.BigInteger()) for name in names]

    def words(*names: str) -> list[sa.Column[Any]]:
        return [_required(name, sa.String()) for name in names]

    op.add_column("accounts", _required("earlier_modes", sa.JSON(), "{}"))
    op.add_column("postings", sa.Column("round_trip_usd", sa.BigInteger()))
    op.create_table(
        "scores",
        *words("account", "owner"),
        *numbers("span_ns", "start_ns", "realised_usd", "funding_usd", "fee_usd"),
        *(_required(name, sa.Integer()) for name in ("wins", "losses", "approved", "rejected", "expired")),
        *(
            sa.Column(name, sa.BigInteger())
            for name in ("valued_at_ns", "high_usd", "low_usd", "drawdown_usd", "last_usd")
        ),
        sa.PrimaryKeyConstraint("account", "span_ns", "start_ns", "owner"),
    )
    op.create_table(
        "declined",
        _link("leg_id", "legs", nullable=False),
        _link("instrument_id", "instruments", nullable=False),
        *words("account", "agent", "yes_units"),
        *numbers("request_id", "asked_at_ns", "cost_usd"),
        sa.Column("settled_usd", sa.BigInteger()),
        sa.PrimaryKeyConstraint("leg_id"),
    )
    op.create_index("ix_declined_instrument_id", "declined", ["instrument_id"])
    op.create_table(
        "followed",
        _link("instrument_id", "instruments", nullable=False),
        *words("account", "low", "high"),
        *numbers("quoted_at_ns", "looked_at_ns"),
        sa.PrimaryKeyConstraint("instrument_id"),
    )
    op.create_table(
        "forecasts",
        _link("instrument_id", "instruments", nullable=False),
        *words("account", "agent"),
        *numbers("settled_at_ns", "brier", "market_brier"),
        sa.PrimaryKeyConstraint("instrument_id", "agent"),
    )


def _add_exits() -> None:
    """An operator can now make a request."""
    with op.batch_alter_table("requests", naming_convention={"fk": "requests_agent_fkey"}) as batch:
        batch.drop_constraint("requests_agent_fkey", type_="foreignkey")
        batch.add_column(_required("purpose", sa.String(), "order"))
    for table in ("requests", "orders", "fills"):
        op.add_column(table, sa.Column("owner", sa.String()))
    op.add_column("orders", _required("is_close", sa.Boolean(), sa.false()))
    op.add_column("legs", sa.Column("approved_price", sa.String()))
    op.create_table(
        "stops",
        sa.Column("id", ROW_NUMBER, primary_key=True),
        *(_required(name, sa.String()) for name in ("account", "by", "count", "entry_count", "state")),
        _link("instrument_id", "instruments", nullable=False),
        _link("entry_leg_id", "legs"),
        _link("request_id", "requests"),
        _required("signed_seq", sa.BigInteger()),
        _required("terms", sa.JSON()),
        _required("is_standing", sa.Boolean()),
        _required("tries", sa.Integer()),
        sa.Column("reason", sa.String()),
    )
    op.create_index("ix_stops_is_standing", "stops", ["is_standing"])


def _add_phones() -> None:
    op.create_table(
        "phones",
        sa.Column("id", ROW_NUMBER, primary_key=True),
        sa.Column("operator", sa.String(), sa.ForeignKey("operators.name"), nullable=False),
        *(_required(name, sa.String()) for name in ("name", "credential_id", "public_key", "origin")),
        *(_required(name, sa.Boolean()) for name in ("is_synced", "revoked")),
        _required("created_at_ns", sa.BigInteger()),
        *(sa.Column(name, sa.String()) for name in ("push_endpoint", "push_p256dh", "push_auth")),
        sa.UniqueConstraint("credential_id"),
    )


def _add_corporate_actions() -> None:
    op.create_table(
        "corporate_actions",
        sa.Column("id", ROW_NUMBER, primary_key=True),
        _required("generation", sa.Integer()),
        *(
            _required(name, sa.String())
            for name in ("account", "ref", "kind", "state", "old_count", "new_count")
        ),
        *(_link(name, "instruments", nullable=False) for name in ("instrument_id", "new_instrument_id")),
        *(_required(name, sa.BigInteger()) for name in ("at_ns", "recorded_at_ns")),
        sa.UniqueConstraint("account", "generation", "ref"),
    )


def _select(tables: sa.MetaData, name: str, **equal: object) -> list[Row]:
    table = tables.tables[name]
    return list(op.get_bind().execute(table.select().filter_by(**equal).order_by(*table.primary_key)))


def _update(tables: sa.MetaData, name: str, where: dict[str, object], **values: object) -> None:
    op.get_bind().execute(tables.tables[name].update().filter_by(**where).values(values))


def _signed_count(fill: Row) -> Decimal:
    return Decimal(fill.count) * (1 if fill.action == "buy" else -1)


def _convert(tables: sa.MetaData, account: Row) -> None:
    instruments = {row.id: row for row in _select(tables, "instruments", account=account.name)}
    fills = _select(tables, "fills", account=account.name)
    holdings = _select(tables, "holdings", account=account.name)
    netted = {
        row.id
        for row in instruments.values()
        if account.venue == "kalshi" or (account.venue == "parlayx" and not row.aliases)
    }
    for instrument_id in netted:
        _update(tables, "instruments", {"id": instrument_id}, nets_yes_against_no=True)
    failed = {fill.ref.removesuffix(":failed") for fill in fills if fill.tag == "reversal"}
    for fill in fills:
        if fill.part or fill.ref.removesuffix(":failed") in failed:
            ref = f"{fill.ref}:part{fill.part}" if fill.part else fill.ref
            is_void = fill.ref.removesuffix(":failed") in failed
            _update(tables, "fills", {"id": fill.id}, ref=ref, is_void=is_void)

    current = _since_last_reset(account, fills, holdings)
    if len(current) < len(fills):
        table, last_id = tables.tables["fills"], fills[len(fills) - len(current) - 1].id
        is_earlier = (table.c.account == account.name, table.c.id <= last_id)
        op.get_bind().execute(table.update().where(*is_earlier).values(generation=-1))
        _note_earlier_mode(tables, account, fills[: len(fills) - len(current)])
    _add_openings(tables, account, instruments, netted, current, holdings)

    journal = tables.tables["journal"]
    last_entry = op.get_bind().execute(journal.select().order_by(journal.c.seq.desc()).limit(1)).one()
    readings = [row.at_ns for row in _select(tables, "equity", account=account.name)]
    midnight_ns = 0
    if account.pnl_day:
        midnight_ns = int(datetime.fromisoformat(account.pnl_day).replace(tzinfo=UTC).timestamp()) * 10**9
    opened_at_ns = max((at_ns for at_ns in readings if at_ns < midnight_ns), default=max(midnight_ns - 1, 0))
    day_end_ns = min(last_entry.at_ns, midnight_ns + 86_400 * 10**9 - 1)
    valued_at_ns = max((at_ns for at_ns in readings if at_ns >= midnight_ns), default=day_end_ns)
    opening = _marks(instruments, current, opened_at_ns, account.opening_pnl_usd * MICRO)
    last = _marks(instruments, current, valued_at_ns, account.last_pnl_usd * MICRO)
    for instrument_id in {*opening, *last}:
        mark, opening_mark = last.get(instrument_id), opening.get(instrument_id)
        ends = {"low": mark or "-Infinity", "high": mark or "Infinity"}
        ends_then = {"opening_low": opening_mark, "opening_high": opening_mark}
        op.bulk_insert(tables.tables["marks"], [{"instrument_id": instrument_id, **ends, **ends_then}])
    start_ns = min([account.fills_seen_to_ns, *(fill.at_ns for fill in current)])
    _update(
        tables,
        "accounts",
        {"name": account.name},
        needs_rebuild=True,
        books_start_at_ns=start_ns,
        payments_seen_to_ns=start_ns,
        positions_opened_at_ns=0 if account.has_baseline else None,
        day_opened_at_ns=opened_at_ns,
        valued_at_ns=valued_at_ns,
    )


def _note_earlier_mode(tables: sa.MetaData, account: Row, earlier: list[Row]) -> None:
    """It may have been a paper account then, and a live one now. Its last request of that time says."""
    requests = _select(tables, "requests", account=account.name)
    modes = [row.mode for row in requests if row.created_at_ns <= earlier[-1].at_ns] or [account.mode]
    _update(tables, "accounts", {"name": account.name}, earlier_modes={"-1": modes[-1]})


def _since_last_reset(account: Row, fills: list[Row], holdings: list[Row]) -> list[Row]:
    """A reset zeroed the totals and kept the fills. So these are the newest that add up to the totals."""
    left: dict[tuple[int, str, str], Decimal] = defaultdict(Decimal)
    left |= {(row.instrument_id, row.side, row.agent): Decimal(row.count) for row in holdings if row.agent}
    unmatched, realised_left = len(left), account.realised_usd
    start = len(fills) if not (unmatched or realised_left) else 0
    for index in reversed(range(len(fills))):
        if (fill := fills[index]).agent:
            key = fill.instrument_id, fill.side, fill.agent
            unmatched -= bool(left[key])
            left[key] -= _signed_count(fill)
            unmatched += bool(left[key])
            realised_left -= fill.realised_usd - fill.fee_usd
        if not (unmatched or realised_left):
            start = index
    return fills[start:]


def _add_openings(
    tables: sa.MetaData,
    account: Row,
    instruments: dict[int, Row],
    netted: set[int],
    fills: list[Row],
    holdings: list[Row],
) -> None:
    """What outside held beyond its fills. Position gaps are left out, to be found again."""
    counts: dict[Place, Decimal] = defaultdict(Decimal)
    costs: dict[Place, Decimal] = defaultdict(Decimal)
    uncosted: set[Place] = set()
    for row in (row for row in holdings if not row.agent):
        counts[row.instrument_id, row.side] += Decimal(row.count)
        costs[row.instrument_id, row.side] += Decimal(row.cost or 0)
        uncosted |= {(row.instrument_id, row.side)} if row.cost is None else set()
    for fill in (fill for fill in fills if not fill.agent):
        gain = fill.realised_usd * MICRO / Decimal(instruments[fill.instrument_id].contract_size)
        counts[fill.instrument_id, fill.side] -= _signed_count(fill)
        costs[fill.instrument_id, fill.side] -= _signed_count(fill) * Decimal(fill.price) + gain
    start_ns = fills[0].at_ns if fills else 0
    for entry in _select(tables, "journal", kind="position.gap", account=account.name):
        instrument_id, side, gap = (
            entry.data["instrument_id"],
            entry.data["side"],
            Decimal(entry.data["count"]),
        )
        if instrument_id in netted and gap < 0:
            side, gap = "no", -gap
        if entry.at_ns >= start_ns and (instrument_id, side) in counts:
            counts[instrument_id, side] -= gap
            uncosted.add((instrument_id, side))
    for (instrument_id, side), count in counts.items():
        if count > 0 or (count and instruments[instrument_id].kind != "event"):
            price = (costs[instrument_id, side] / count).quantize(MICRO)
            opening = {
                "ref": f"opening:{instrument_id}:{side}",
                "action": "buy" if count > 0 else "sell",
                "count": f"{abs(count):f}",
                "price": None if (instrument_id, side) in uncosted else f"{price:f}",
            }
            nothing = dict.fromkeys(("part", "volume_usd", "fee_usd", "realised_usd", "at_ns"), 0)
            place = {"account": account.name, "instrument_id": instrument_id, "side": side}
            op.bulk_insert(
                tables.tables["fills"], [opening | nothing | place | {"is_maker": False, "tag": "opening"}]
            )


def _marks(instruments: dict[int, Row], fills: list[Row], at_ns: int, pnl_usd: Decimal) -> dict[int, str]:
    """YES prices at which the agents' P&L by then was `pnl_usd`, since only that total was kept.

    Each is the market's last fill, moved by one common amount. With one market held, it is the true mark.
    """
    units: dict[int, Decimal] = defaultdict(Decimal)  # of YES; NO is a dollar less a YES
    last_prices, cash_usd = {}, Decimal(0)
    for fill in (fill for fill in fills if fill.at_ns <= at_ns):
        price = Decimal(fill.price) if fill.side == "yes" else 1 - Decimal(fill.price)
        last_prices[fill.instrument_id] = price
        if fill.agent:
            size = Decimal(instruments[fill.instrument_id].contract_size)
            bought = _signed_count(fill) * size * (1 if fill.side == "yes" else -1)
            units[fill.instrument_id] += bought
            cash_usd -= bought * price + fill.fee_usd * MICRO
    held = {instrument_id: count for instrument_id, count in units.items() if count}
    unexplained_usd = pnl_usd - cash_usd - sum(count * last_prices[each] for each, count in held.items())
    all_units = sum(abs(count) for count in held.values())
    return {
        each: f"{last_prices[each] + unexplained_usd / all_units * (1 if count > 0 else -1):f}"
        for each, count in held.items()
    }
