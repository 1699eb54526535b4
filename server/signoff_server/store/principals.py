"""Questions about the server, its operators, their phones and its agents, and the halts on them."""

from sqlalchemy import func, select
from sqlmodel import col

from signoff_server.store.records import AgentRow, HaltRow, OperatorRow, PhoneRow, ServerRow
from signoff_server.store.tables import AgentTable, OperatorTable, PhoneTable, ServerTable, every
from signoff_server.store.tx import Tx
from signoff_shared.api.views import HaltView
from signoff_shared.policy import Scope

_HALTS = every(HaltRow)


def the_server(tx: Tx) -> ServerRow | None:
    return tx.first(ServerRow)


def has_server(tx: Tx) -> bool:
    """It reads only a column that every store format has."""
    return tx.scalar(select(col(ServerTable.server_id))) is not None


def all_operators(tx: Tx) -> list[OperatorRow]:
    """By name, with those that were revoked."""
    return tx.all(OperatorRow, order_by=col(OperatorTable.name))


def current_operators(tx: Tx) -> list[OperatorRow]:
    return [row for row in all_operators(tx) if not row.revoked]


def signers(tx: Tx) -> list[OperatorRow]:
    return [row for row in current_operators(tx) if row.public_key]


def all_phones(tx: Tx) -> list[PhoneRow]:
    """Oldest first, with those that were revoked."""
    return tx.all(PhoneRow, order_by=col(PhoneTable.id))


def current_phones(tx: Tx) -> list[PhoneRow]:
    return [row for row in all_phones(tx) if not row.revoked]


def all_agents(tx: Tx) -> list[AgentRow]:
    """By name, with those that were revoked."""
    return tx.all(AgentRow, order_by=col(AgentTable.name))


def current_agents(tx: Tx) -> list[AgentRow]:
    return tx.all(AgentRow, ~col(AgentTable.revoked))


def agents_with_deadman(tx: Tx) -> list[AgentRow]:
    return tx.all(AgentRow, col(AgentTable.deadman_due_ns).is_not(None))


def agent_in_any_case(tx: Tx, name: str) -> AgentRow | None:
    return tx.first(AgentRow, func.lower(AgentTable.name) == name.lower())


def stored_halts(tx: Tx) -> list[HaltView]:
    return [
        HaltView(scope=Scope(agent=row.agent, account=row.account), **vars(row))
        for row in tx.load(HaltRow, _HALTS)
    ]
