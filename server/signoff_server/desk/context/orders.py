"""Finding an order, and whether an agent may touch it."""

from signoff_server.desk.context.account import Account
from signoff_server.store.records import AgentRow, OrderRow
from signoff_server.store.tx import Tx
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Terms
from signoff_shared.policy import AgentPolicy


def find_order(tx: Tx, order_id: int, account: str | None = None) -> OrderRow:
    order = tx.find(OrderRow, order_id) if 0 < order_id < 2**62 else None
    if order is None or account not in (None, order.account):
        hint = None if account else "`signoff status` lists the resting orders."
        raise Refusal(Code.ORDER_NOT_FOUND, f"There is no order {order_id}.", hint=hint, order_id=order_id)
    return order


def order_in_reach(tx: Tx, order_id: int, agent: str, account: str) -> OrderRow:
    order = find_order(tx, order_id, account)
    if order.agent != agent and not AgentPolicy.model_validate(tx.get(AgentRow, agent).policy).account_wide:
        raise Refusal(Code.ORDER_NOT_YOURS, order_id=order_id)
    return order


def may_touch(account: Account, order: OrderRow) -> bool:
    """On a read-only account no agent changes what Signoff did not place, however wide its reach."""
    return account.can_trade or order.agent is not None


def order_to_change(tx: Tx, order_id: int, agent: str, account: Account) -> OrderRow:
    if not may_touch(account, order := order_in_reach(tx, order_id, agent, account.name)):
        raise Refusal(Code.TRADING_DISABLED, order_id=order_id)
    return order


def order_to_replace(tx: Tx, agent: str, account: str, terms: Terms) -> OrderRow | None:
    if terms.replaces_order_id is None:
        return None
    order = order_in_reach(tx, terms.replaces_order_id, agent, account)
    require_open(order)
    return order


def require_open(order: OrderRow) -> None:
    if order.status != "open":
        raise Refusal(Code.ORDER_NOT_OPEN, f"Order {order.id} is {order.status}.", order_id=order.id)
