"""The table of each record, with its indexes. A change needs a migration; a test compares the two."""

from typing import Any

from sqlalchemy import Index, Select, Table, UniqueConstraint, and_, select
from sqlmodel import SQLModel, col

from signoff_server.store import records
from signoff_server.store.records import Record


def table_of(kind: type[Record]) -> Table:
    [declared] = kind.__subclasses__()
    return SQLModel.metadata.tables[str(declared.__tablename__)]


def every(kind: type[Record]) -> Select[Any]:
    """A query for whole records, to be narrowed and given to `Tx.load`."""
    return select(table_of(kind))


class ServerTable(records.ServerRow, table=True):
    __tablename__ = "server"


class OperatorTable(records.OperatorRow, table=True):
    __tablename__ = "operators"


class PhoneTable(records.PhoneRow, table=True):
    __tablename__ = "phones"


class NonceTable(records.NonceRow, table=True):
    __tablename__ = "nonces"


class AccountTable(records.AccountRow, table=True):
    __tablename__ = "accounts"


class AgentTable(records.AgentRow, table=True):
    __tablename__ = "agents"


class HaltTable(records.HaltRow, table=True):
    __tablename__ = "halts"


class InstrumentTable(records.InstrumentRow, table=True):
    __tablename__ = "instruments"
    __table_args__ = (
        UniqueConstraint("account", "ref"),
        Index("instruments_by_event", "event_ref", "account"),
    )


class RequestTable(records.RequestRow, table=True):
    __tablename__ = "requests"
    __table_args__ = (
        UniqueConstraint("agent", "client_order_id"),
        Index("requests_by_state", "state", "expires_at_ns"),
        Index("requests_by_agent", "agent", "created_at_ns"),
        Index("requests_by_agent_and_state", "agent", "state", "created_at_ns"),
    )


class LegTable(records.LegRow, table=True):
    __tablename__ = "legs"
    __table_args__ = (
        Index("legs_by_state", "state", "instrument_id", "changed_at_ns"),
        Index("legs_guessed", "was_guessed", "changed_at_ns"),
    )


class OrderTable(records.OrderRow, table=True):
    __tablename__ = "orders"
    __table_args__ = (
        UniqueConstraint("account", "ref"),
        Index("orders_watched", "is_watched", "account"),
        Index("orders_watched_by_instrument", "is_watched", "instrument_id"),
        Index("orders_by_instrument", "instrument_id", "updated_at_ns"),
    )


class StopTable(records.StopRow, table=True):
    __tablename__ = "stops"


class CancelTable(records.CancelRow, table=True):
    __tablename__ = "cancels"


class FillTable(records.FillRow, table=True):
    __tablename__ = "fills"
    __table_args__ = (
        UniqueConstraint("account", "ref"),
        Index("fills_by_account", "account", "id"),
        Index("fills_by_instrument", "instrument_id", "at_ns"),
        Index("fills_by_tag", "tag", "account"),
        Index("fills_by_instrument_and_tag", "instrument_id", "tag"),
        Index("fills_by_time", "account", "at_ns"),
        Index("fills_by_awaited_order", "awaited_order_ref", "account"),
    )


class FeeEstimateTable(records.FeeEstimateRow, table=True):
    __tablename__ = "fee_estimates"


class PaymentTable(records.PaymentRow, table=True):
    __tablename__ = "payments"
    __table_args__ = (
        UniqueConstraint("account", "ref"),
        Index("payments_by_instrument", "instrument_id", "at_ns"),
    )


class CorporateActionTable(records.CorporateActionRow, table=True):
    __tablename__ = "corporate_actions"
    __table_args__ = (UniqueConstraint("account", "generation", "ref"),)


class PostingTable(records.PostingRow, table=True):
    __tablename__ = "postings"
    __table_args__ = (
        Index("postings_by_instrument", "instrument_id", "at_ns"),
        Index("postings_by_time", "at_ns"),
        Index("postings_by_owner", "instrument_id", "owner", "at_ns"),
    )


class LotTable(records.LotRow, table=True):
    __tablename__ = "lots"


class HoldingTable(records.HoldingRow, table=True):
    __tablename__ = "holdings"


class MarkTable(records.MarkRow, table=True):
    __tablename__ = "marks"


class DayTable(records.DayRow, table=True):
    __tablename__ = "days"


class ScoreTable(records.ScoreRow, table=True):
    __tablename__ = "scores"


class DeclinedTable(records.DeclinedRow, table=True):
    __tablename__ = "declined"


class FollowedTable(records.FollowedRow, table=True):
    __tablename__ = "followed"


class ForecastTable(records.ForecastRow, table=True):
    __tablename__ = "forecasts"


class EquityTable(records.EquityRow, table=True):
    __tablename__ = "equity"


class EntryTable(records.EntryRow, table=True):
    __tablename__ = "journal"
    __table_args__ = (Index("journal_by_kind", "kind", "seq"),)


class JournalBlockTable(records.JournalBlockRow, table=True):
    __tablename__ = "journal_blocks"


# An order that rests is always watched. Saying so lets the search use an index.
IS_RESTING = and_(col(OrderTable.is_watched), col(OrderTable.status) == "open")
