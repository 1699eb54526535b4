"""What `signoff paper` does to a simulated account."""

from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.execution.cancel import cancel_due
from signoff_server.desk.marketdata.instruments import ref_of
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.posttrade.reconcile import reconcile
from signoff_server.desk.risk.mass_cancel import stop
from signoff_server.store import ledger
from signoff_server.store.records import AccountRow
from signoff_server.venues.protocol import HasRehearsal
from signoff_shared.api.actions import MovePrice, Outcome, PaperFault, ResetPaper, ResolveEvent, SetFault
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import usd_price

_FAULTS: dict[PaperFault, str] = {
    "none": "behaves again",
    "drop_replies": "now places orders and drops its replies",
    "down": "is now down",
}


async def rehearse(
    desk: Desk, who: Operator, action: MovePrice | ResolveEvent | SetFault | ResetPaper
) -> Outcome:
    account = paper_account(desk, action.account)
    venue = venue_with(account, HasRehearsal)
    match action:
        case MovePrice():
            ref, symbol = await _named(desk, account, action.instrument_id)
            await account.ask(venue.move_price(ref, action.price))
            summary = f"{symbol} moved to {usd_price(action.price)}"
        case ResolveEvent():
            ref, symbol = await _named(desk, account, action.instrument_id)
            await account.ask(venue.resolve_event(ref, action.outcome))
            summary = f"{symbol} resolved {action.outcome.upper()}"
        case SetFault():
            await account.ask(venue.set_fault(action.fault))
            summary = f"The venue {_FAULTS[action.fault]}"
        case ResetPaper():
            await _reset(desk, who, account, venue)
            summary = "The account is back at its starting cash. Today's caps stay used"
    summary += f" (simulated, on {account.name})."
    await desk.write_for(
        who,
        lambda tx: tx.record("paper.rehearsed", who.actor, summary, account=account.name, data=who.proof),
    )
    await reconcile(desk, account)
    return Outcome(message=summary)


def paper_account(desk: Desk, name: str | None) -> Account:
    if name is not None:
        return desk.account(name)
    papers = [account for account in desk.accounts.values() if account.offers(HasRehearsal)]
    if len(papers) != 1:
        names = ", ".join(account.name for account in papers)
        raise Refusal(
            Code.INVALID_ARGUMENT,
            "There are several paper accounts." if papers else "There is no paper account.",
            hint=f"Name one with --account: {names}." if papers else "Declare one in config.toml.",
        )
    return papers[0]


async def _named(desk: Desk, account: Account, instrument_id: int) -> tuple[str, str]:
    return await ref_of(desk, account, instrument_id), desk.instrument_views[instrument_id].symbol


async def _reset(desk: Desk, who: Operator, account: Account, venue: HasRehearsal) -> None:
    """Every order is brought to an end first, since the venue will not remember it."""
    await account.ask(venue.set_fault("none"))
    reason = "The paper account was reset."
    await desk.store.write(
        lambda tx: stop(desk, tx, lambda _, name, __: name == account.name, who.actor, reason)
    )
    await reconcile(desk, account)
    await cancel_due(desk, account)
    await reconcile(desk, account)

    async with account.reconciling:
        await account.ask(venue.reset())
        await desk.store.write(lambda tx: ledger.reset_books(tx, tx.get(AccountRow, account.name)))
        account.snapshot = None
