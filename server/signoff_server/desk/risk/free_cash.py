"""The cash that a purchase may spend: the account's own, less all that other orders have a claim on."""

from collections.abc import Iterable
from decimal import Decimal

from signoff_server.core.events import Stake, apart_from
from signoff_server.core.records import Balance
from signoff_server.store.books import cash_moved_since
from signoff_server.store.events import open_buys
from signoff_server.store.records import AccountRow
from signoff_server.store.tx import Tx
from signoff_shared.money import ZERO


def free_cash_usd(
    tx: Tx,
    account: str,
    balances: list[Balance],
    seen_ns: int,
    request_id: int | None,
    replaced_id: int | None,
) -> Decimal:
    """For that request, which replaces that order. What filled after `seen_ns` may not show in `balances`."""
    wallets = [each for each in balances if each.wallet == "spot"]
    buys = open_buys(tx, account)
    others = apart_from(buys, request_id, [replaced_id])
    resting_usd, waiting_usd, unbooked_usd = (_usd(others, each) for each in ("resting", "waiting", "held"))

    # The venue's figure may or may not lack a recent fill. The ledger knows which it has booked.
    cash_usd = sum((each.total_usd for each in wallets), ZERO)
    if unseen_usd := unbooked_usd + sum(cash_moved_since(tx, account, seen_ns).values(), ZERO):
        row = tx.get(AccountRow, account)
        in_ledger_usd = row.cash_usd + row.unexplained_cash_usd - unbooked_usd
        cash_usd = max(cash_usd - unseen_usd, min(cash_usd, in_ledger_usd))

    # The venue may hold back more than Signoff knows of, such as for an order just placed outside.
    available_usd = sum((each.available_usd for each in wallets), _usd(buys, "resting") - resting_usd)
    return max(min(cash_usd - resting_usd, available_usd) - waiting_usd, ZERO)


def _usd(buys: Iterable[Stake], status: str) -> Decimal:
    return sum((each.count * (each.price or ZERO) for each in buys if each.status == status), ZERO)
