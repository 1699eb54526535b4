"""Everything that a decision binds, and its digest."""

from pydantic import Field

from signoff_shared.journal import canonical, sha256
from signoff_shared.model import View
from signoff_shared.orders import Mode, Purpose, Terms


class MarketName(View):
    """What a ticket calls a market. An approval signs it beside the digest, since a venue may rename one."""

    symbol: str
    title: str


class ProposedLeg(View):
    market_ref: str  # the venue's own id, so that re-pointing an instrument id changes the digest
    terms: Terms


class Proposal(View):
    agent: str  # who asks: an agent, or "operator:NAME"
    account: str
    venue: str
    mode: Mode
    legs: list[ProposedLeg]
    # An agent's digest holds neither, so that those in older journals still verify.
    purpose: Purpose = Field("order", exclude_if=lambda purpose: purpose == "order")
    owner: str | None = Field(None, exclude_if=lambda owner: owner is None)  # whose contracts it closes first

    @property
    def digest(self) -> str:
        return sha256(canonical(self.model_dump(mode="json")))
