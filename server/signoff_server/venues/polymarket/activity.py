"""What moves the wallet's cash outside the order book. A redemption is left out: winnings become cash."""

from collections import Counter
from collections.abc import Collection
from decimal import Decimal

from signoff_server.core.records import Fill, Payment
from signoff_server.venues.polymarket.catalogue import Catalogue
from signoff_server.venues.polymarket.holdings import Holdings
from signoff_server.venues.polymarket.hosts import Hosts
from signoff_server.venues.polymarket.rows import Activity, DataPage, PricePoint
from signoff_shared.clock import SECOND_NS
from signoff_shared.money import MICRO, ONE, ZERO, plain
from signoff_shared.orders import Action, PaymentKind, Side, on_side

_KINDS: dict[str, PaymentKind] = {
    "DEPOSIT": "deposit",
    "WITHDRAWAL": "withdrawal",
    "YIELD": "interest",
    "MAKER_REBATE": "rebate",
    "TAKER_REBATE": "rebate",
    "REWARD": "rebate",
    "REFERRAL_REWARD": "rebate",
}
_TIPS: dict[str | None, PaymentKind] = {"IN": "deposit", "OUT": "withdrawal"}
_ACTIONS: dict[str, Action] = {"SPLIT": "buy", "MERGE": "sell"}
_SIDES: tuple[Side, Side] = ("yes", "no")
_PRICED_WITHIN_S, _POINT_EVERY_S = 3600, 300


class WalletActivity:
    def __init__(self, hosts: Hosts, catalogue: Catalogue, holdings: Holdings, wallet: str) -> None:
        self._hosts, self._catalogue, self._holdings, self._wallet = hosts, catalogue, holdings, wallet
        self._yes_prices: dict[str, Decimal] = {}  # of each split and merge

    async def payments(self, since_ns: int) -> list[Payment]:
        payments = []
        for ref, row in (await self._rows([*_KINDS, "TIP"], since_ns)).items():
            if kind := _TIPS.get(row.side) if row.type == "TIP" else _KINDS[row.type]:
                amount_usd = abs(row.usdc_size).quantize(MICRO)
                payments.append(
                    Payment(ref, kind, -amount_usd if kind == "withdrawal" else amount_usd, row.at_ns)
                )
        return payments

    async def splits_and_merges(self, since_ns: int) -> list[Fill]:
        """A split buys a YES and a NO with each dollar, and a merge sells them."""
        fills = []
        for ref, row in (await self._rows(_ACTIONS, since_ns)).items():
            if not row.condition_id or row.is_combo or not row.usdc_size:
                continue
            if row.type == "MERGE" and await self._has_ended_by(row.condition_id, row.timestamp):
                continue  # it redeems shares that the settlement closes
            if ref not in self._yes_prices:
                self._yes_prices[ref] = await self._yes_price(row.condition_id, row.timestamp)
            fills += [
                Fill(
                    ref=f"{ref}:{side}",
                    order_ref=None,
                    market_ref=row.condition_id,
                    side=side,
                    action=_ACTIONS[row.type],
                    count=abs(row.usdc_size).quantize(MICRO),
                    price=on_side(self._yes_prices[ref], side),
                    fee_usd=ZERO,
                    is_maker=False,
                    at_ns=row.at_ns,
                )
                for side in _SIDES
            ]
        return fills

    async def _has_ended_by(self, market_ref: str, at_s: int) -> bool:
        """With no time for its end, a resolved market has: a pair is worth $1, merged or settled."""
        listing = (await self._catalogue.known([market_ref])).get(market_ref)
        if not self._holdings.has_resolved(market_ref) and (not listing or listing.settled_price is None):
            return False
        listing = (await self._catalogue.recent([market_ref])).get(market_ref)
        closed_at = listing.row.closed_time if listing else None
        return closed_at is None or closed_at.timestamp() <= at_s

    async def _yes_price(self, market_ref: str, at_s: int) -> Decimal:
        """It only shares the dollar out between the two sides' owners, so with no sample each gets half."""
        points = []
        if listing := (await self._catalogue.known([market_ref])).get(market_ref):
            query = {"token_id": listing.tokens["yes"], "bucket_seconds": _POINT_EVERY_S}
            query |= {"start": at_s - _PRICED_WITHIN_S, "end": at_s + 1}
            points = await self._hosts.all_data(
                DataPage[PricePoint], "/v2/prices-history", query, urgent=True
            )
        last = max((point for point in points if point.timestamp <= at_s), key=_time_of, default=None)
        return last.price.quantize(MICRO) if last else ONE / 2

    async def _rows(self, types: Collection[str], since_ns: int) -> dict[str, Activity]:
        """Oldest first. Rows have no ids, and one transaction can make several that are alike."""
        query = {"user": self._wallet, "type": ",".join(types), "start": max(since_ns // SECOND_NS, 1)}
        query |= {"exclude_deposits_withdrawals": False, "limit": 500}
        rows = await self._hosts.all_data(DataPage[Activity], "/v2/activity", query, urgent=True)
        by_ref, seen = {}, Counter[str]()
        for row in sorted(rows, key=_time_of):
            if row.type in types and row.at_ns >= since_ns:
                parts = (row.transaction_hash, row.type, row.side, row.condition_id, plain(row.usdc_size))
                seen[name := ":".join(filter(None, parts))] += 1
                by_ref[f"{name}:{seen[name]}"] = row
        return by_ref


def _time_of(row: Activity | PricePoint) -> int:
    return row.timestamp
