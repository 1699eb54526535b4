"""A market is a pair of tokens. Signoff names it by its condition id, and calls them YES and NO."""

from dataclasses import dataclass, replace
from decimal import Decimal

from pydantic import ValidationError

from signoff_server.core.market import Fees, Market, MarketState, PriceRange
from signoff_server.venues.polymarket.rows import (
    FEE_STEP_USD,
    NO_FEE,
    ClobMarket,
    FeeCurve,
    GammaMarket,
    ns_of,
)
from signoff_shared.money import ONE, ZERO
from signoff_shared.orders import Side

COUNT_STEP = Decimal("0.01")
_MOST_VARIANCE = Decimal("0.25")


@dataclass(frozen=True)
class Listing:
    row: GammaMarket
    tokens: dict[Side, str]
    labels: dict[Side, str]
    first_token: str  # in Gamma's order
    settled_price: Decimal | None
    tick: Decimal
    min_count: Decimal
    fee_curve: FeeCurve | None  # None: it charges fees, and Gamma does not say what they are

    @classmethod
    def of(cls, raw: object) -> "Listing | None":
        """`None` for a market that is not a pair of tokens with a book, such as one not yet deployed."""
        try:
            row = GammaMarket.model_validate(raw)
        except ValidationError:
            return None
        tokens = row.position_ids if row.version == "v2" else row.clob_token_ids
        if not len(set(tokens)) == len(tokens) == len(row.outcomes) == 2:
            return None
        yes, no = (1, 0) if [label.lower() for label in row.outcomes] == ["no", "yes"] else (0, 1)
        is_resolved = row.closed and "resolved" in (row.uma_resolution_status, row.resolution_status)
        pays_a_dollar = len(row.outcome_prices) == 2 and sum(row.outcome_prices) == ONE
        return cls(
            row,
            tokens={"yes": tokens[yes], "no": tokens[no]},
            labels={"yes": row.outcomes[yes], "no": row.outcomes[no]},
            first_token=tokens[0],
            settled_price=row.outcome_prices[yes] if is_resolved and pays_a_dollar else None,
            tick=row.order_price_min_tick_size,
            min_count=row.order_min_size or COUNT_STEP,
            fee_curve=row.fee_schedule or (None if row.fees_enabled else NO_FEE),
        )

    def under(self, rules: ClobMarket) -> "Listing":
        """The CLOB has the last word, since Gamma's copy of a tick or a fee can lag."""
        return replace(
            self,
            tick=rules.tick,
            min_count=rules.min_count or self.min_count,
            fee_curve=rules.fee_curve or NO_FEE,
        )

    def turned(self) -> "Listing":
        """With its other outcome as YES."""
        return replace(
            self,
            tokens={"yes": self.tokens["no"], "no": self.tokens["yes"]},
            labels={"yes": self.labels["no"], "no": self.labels["yes"]},
            settled_price=None if self.settled_price is None else ONE - self.settled_price,
        )

    @property
    def ref(self) -> str:
        return self.row.condition_id

    @property
    def state(self) -> MarketState:
        if self.row.closed:  # a closed market may still say that it accepts orders
            return "closed" if self.settled_price is None else "settled"
        return "trading" if self.row.active and self.row.accepting_orders else "paused"

    def side_of(self, token: str) -> Side | None:
        return next((side for side, its_token in self.tokens.items() if token == its_token), None)

    def market(self) -> Market:
        row, yes, no = self.row, self.labels["yes"], self.labels["no"]
        is_plain = (yes.lower(), no.lower()) == ("yes", "no")
        event_ref = row.events[0].id if row.events else None
        return Market(
            ref=self.ref,
            symbol=row.slug,
            # The labels lead, so that a title cut short still says what YES is.
            title=row.question if is_plain else f"[YES = {yes}, NO = {no}] {row.question}",
            kind="event",
            state=self.state,
            prices=(PriceRange(self.tick, ONE - self.tick, self.tick),),
            fees=Fees(self._most_variance_rate(), ZERO, "variance", FEE_STEP_USD),
            count_step=COUNT_STEP,
            min_count=self.min_count,
            takes_fok_buys=False,
            criterion=row.description,
            rule_notes=(f"Source: {row.resolution_source}",) if row.resolution_source else (),
            closes_at_ns=ns_of(row.end_date) if row.end_date else None,
            settled_price=self.settled_price,
            outcomes=(yes, no),
            event_ref=event_ref,
            exclusive_set=(row.neg_risk_group or event_ref) if row.neg_risk and is_plain else None,
            aliases={
                "condition": self.ref,
                "slug": row.slug,
                "yes_token": self.tokens["yes"],
                "no_token": self.tokens["no"],
            },
        )

    def _fee_terms(self) -> tuple[Decimal, Decimal]:
        curve = self.fee_curve
        return (curve.rate, curve.exponent or ZERO) if curve and curve.rate else (ZERO, ONE)

    def _most_variance_rate(self) -> Decimal:
        """The rate itself when the exponent is 1. Otherwise one that no valid price makes too low."""
        rate, exponent = self._fee_terms()
        return rate * max(each ** (exponent - 1) for each in (self.tick * (ONE - self.tick), _MOST_VARIANCE))
