"""The account's state, cash and positions, and the last few readings of each."""

from collections import deque
from decimal import Decimal

from signoff_server.core.records import Position
from signoff_server.venues.alpaca import replies
from signoff_server.venues.alpaca.api import Api
from signoff_server.venues.alpaca.assets import OPTION_SYMBOL, Assets
from signoff_server.venues.alpaca.catalogue import SHARES_PER_OPTION
from signoff_server.venues.alpaca.in_flight import CASH, InFlight, Reading
from signoff_server.venues.remote.lenient import OddPositions, Rows
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import NANO, ONE, ZERO

_READINGS_KEPT = 100


def contract_size(market_ref: str) -> Decimal:
    return SHARES_PER_OPTION if OPTION_SYMBOL.fullmatch(market_ref) else ONE


def blocks(account: replies.Account) -> list[str]:
    """Why Alpaca would take no order."""
    is_active = account.status in ("ACTIVE", "PAPER_ONLY")
    troubles = {
        f"The account's status at Alpaca is {account.status[:40]}.": not is_active,
        "Alpaca has blocked the account.": account.account_blocked,
        "Alpaca has blocked trading in the account.": account.trading_blocked,
        "Trading is suspended in the account's settings at Alpaca.": account.trade_suspended_by_user,
    }
    return [trouble for trouble, is_so in troubles.items() if is_so]


class Portfolio:
    def __init__(self, api: Api, assets: Assets, in_flight: InFlight) -> None:
        self._host, self._assets, self._in_flight = api.trading, assets, in_flight
        self.odd_positions = OddPositions("Alpaca")
        self.cash_readings = deque[Reading](maxlen=_READINGS_KEPT)
        self.position_readings = deque[Reading](maxlen=_READINGS_KEPT)
        self.last_account: replies.Account | None = None
        self.unpromised_counts: dict[str, Decimal] = {}  # what Alpaca says that no order or option holds
        self.short_usd = ZERO  # what the short positions brought in, or would cost to cover if that is more

    async def account(self) -> replies.Account:
        asked = self._in_flight.now()
        account = await self._host.read(replies.Account, "/v2/account")
        if account.currency not in (None, "", "USD"):
            cause = f"The account is in {self._host.quote(account.currency)}, and Signoff counts in dollars."
            raise Refusal(Code.VENUE_UNAVAILABLE, cause)
        if _add(self.cash_readings, Reading(asked, {CASH: account.cash})):
            self.last_account = account
        return account

    async def positions(self) -> list[Position]:
        asked = self._in_flight.now()
        rows = await self._host.read(Rows[replies.Position], "/v2/positions")
        held = {await self._assets.ref_of(row.symbol, row.asset_class): row for row in rows if row.qty}
        positions = [_position(ref, row) for ref, row in held.items()]
        if _add(self.position_readings, Reading(asked, {each.market_ref: each.count for each in positions})):
            self.odd_positions.note(list(rows.odd))
            self.unpromised_counts = {
                ref: row.qty_available for ref, row in held.items() if row.qty_available is not None
            }
            self.short_usd = sum((_short_usd(each) for each in positions if each.count < 0), ZERO)
        return positions


def _add(readings: deque[Reading], reading: Reading) -> bool:
    """Unless one that was asked for later has overtaken it."""
    if is_latest := not readings or readings[-1].asked < reading.asked:
        readings.append(reading)
    return is_latest


def _position(ref: str, row: replies.Position) -> Position:
    """`side` gives the sign, since Alpaca does not say which a short's `qty` has."""
    count, average_price, mark = abs(row.qty), row.avg_entry_price, row.current_price
    if row.asset_class not in (replies.STOCK, replies.COIN):  # its price may not be for one of its count
        units = count * contract_size(ref)
        average_price = _price(row.cost_basis, units) or average_price
        mark = _price(row.market_value, units) or mark
    return Position(ref, "yes", -count if row.side == "short" else count, average_price, mark)


def _price(value_usd: Decimal | None, units: Decimal) -> Decimal | None:
    return None if value_usd is None else (abs(value_usd) / units).quantize(NANO)


def _short_usd(short: Position) -> Decimal:
    price = max(short.average_price or ZERO, short.mark or ZERO)
    return -short.count * contract_size(short.market_ref) * price
