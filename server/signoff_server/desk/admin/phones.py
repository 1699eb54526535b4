"""Pair and revoke phones.

A link lets one phone offer a passkey. Only that phone is told its code, so an operator who types the code
signs for the phone in their hand, and not for one that something with their token slipped in.
"""

import secrets
from itertools import count

from signoff_server.config import Phone
from signoff_server.core.lifecycle import RESERVING
from signoff_server.desk.admin.limits import with_reason
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator, PairedPhone, Pairing
from signoff_server.desk.execution.dispatch import void_unsent
from signoff_server.store import journal
from signoff_server.store.principals import all_phones, current_phones
from signoff_server.store.records import PhoneRow
from signoff_server.store.requests import StoredRequest, requests_in
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Outcome, PairPhone, RevokePhone, Signed
from signoff_shared.api.phones import Offer, PairingLink, Passkey, PhoneView
from signoff_shared.api.views import OperatorView
from signoff_shared.clock import MINUTE_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import State
from signoff_shared.text import did_you_mean

PAIRING_LIFE_NS = 10 * MINUTE_NS
CODE_TRIES = 3
_AGAIN = "Run `signoff phone pair` for a new link."


def phone_settings(desk: Desk) -> Phone:
    if desk.config.phone is None:
        hint = 'Add [phone] with url = "https://…" to config.toml, and restart the server (docs/phone.md).'
        raise Refusal(Code.BAD_SETUP, "The server has no page for phones.", hint=hint)
    return desk.config.phone


async def list_phones(desk: Desk) -> list[PhoneView]:
    url = desk.config.phone.url if desk.config.phone else None
    return [
        PhoneView(**vars(row), gets_alerts=row.push_endpoint is not None, is_stranded=row.origin != url)
        for row in await desk.store.read(all_phones)
    ]


def start_pairing(desk: Desk, operator: OperatorView) -> PairingLink:
    """It ends the operator's earlier link."""
    url = phone_settings(desk).url
    if operator.public_key is None:
        raise Refusal(Code.READ_ONLY, f"Operator {operator.name} is watch-only, and has no key to pair with.")
    pairing = Pairing(operator.name, desk.new_secret(), desk.clock() + PAIRING_LIFE_NS)
    desk.pairings[operator.name] = pairing
    return PairingLink(url=f"{url}/pair#{pairing.secret}", expires_at_ns=pairing.expires_at_ns)


def unused_pairing(desk: Desk, secret: str) -> Pairing:
    for pairing in desk.pairings.values():
        if _is_same(secret, pairing.secret) and not pairing.offer and desk.clock() < pairing.expires_at_ns:
            return pairing
    raise Refusal(Code.NOT_FOUND, "This link was used already, or has expired.", hint=_AGAIN)


async def offer_passkey(desk: Desk, secret: str, device: str, passkey: Passkey) -> str:
    """Spends the link, and returns the code for the phone to show."""
    known = await desk.store.read(all_phones)
    pairing = unused_pairing(desk, secret)
    _check_is_new(known, passkey)
    taken = {row.name.lower() for row in known if not row.revoked}
    names = (device if number == 1 else f"{device}-{number}" for number in count(1))
    pairing.offer = Offer(name=next(name for name in names if name.lower() not in taken), passkey=passkey)
    pairing.code = f"{int(desk.new_secret(), 16) % 10**6:06}"
    return pairing.code


def is_offered(desk: Desk, passkey: Passkey) -> bool:
    """Whether it can still be confirmed."""
    live = (pairing for pairing in desk.pairings.values() if desk.clock() < pairing.expires_at_ns)
    return any(pairing.offer and pairing.offer.passkey == passkey for pairing in live)


def find_offer(desk: Desk, operator: OperatorView, code: str) -> Offer:
    pairing = _pairing_of(desk, operator.name)
    if pairing.offer is None:
        hint = "Open the link on the phone, and tap Create a passkey."
        raise Refusal(Code.NOT_PENDING, "No phone has made a passkey with the link yet.", hint=hint)
    if _is_same(code, pairing.code) or _is_same(code, pairing.secret):
        return pairing.offer
    pairing.wrong_codes += 1
    if pairing.wrong_codes < CODE_TRIES:
        hint = "If your phone shows no code, another device used the link: run `signoff phone pair` again."
        raise Refusal(Code.INVALID_ARGUMENT, "That is not the code that the phone was given.", hint=hint)
    del desk.pairings[operator.name]
    raise Refusal(Code.NOT_FOUND, f"The code was wrong {CODE_TRIES} times. Nothing was paired.", hint=_AGAIN)


async def pair_phone(desk: Desk, who: Operator, action: PairPhone) -> Outcome:
    offer = _pairing_of(desk, who.name).offer
    if offer is None or offer.passkey != action.passkey:
        raise Refusal(Code.NOT_FOUND, "That is not the passkey that your link was used for.", hint=_AGAIN)

    def write(tx: Tx) -> str:
        _check_is_new(all_phones(tx), action.passkey)
        if taken := _named(tx, action.name):
            cause = f"{taken.operator} has a phone named {taken.name}."
            raise Refusal(
                Code.ALREADY_EXISTS, cause, hint="Run `signoff phone pair --code CODE --name NAME`."
            )
        tx.add(PhoneRow(operator=who.name, name=action.name, created_at_ns=tx.now_ns, **dict(action.passkey)))
        desk.principals.follow(tx)
        tx.after_commit(lambda: desk.pairings.pop(who.name, None))
        summary = f"Paired phone {action.name} for {who.name}."
        tx.record("phone.paired", who.actor, with_reason(summary, action.reason), data=who.proof)
        return summary

    return Outcome(message=await desk.write_for(who, write))


async def revoke_phone(desk: Desk, who: Operator, action: RevokePhone) -> Outcome:
    def write(tx: Tx) -> str:
        if (phone := _named(tx, action.name)) is None:
            nearest = did_you_mean(action.name, (row.name for row in current_phones(tx)))
            cause = f"NOTHING was revoked: there is no phone named {action.name}.{nearest}"
            raise Refusal(Code.NOT_FOUND, cause, hint="`signoff phone list` shows them.")
        _end(phone)
        for stored in requests_in(tx, *RESERVING):
            if _was_approved_on(tx, stored, phone):
                why = f"The phone on which {phone.operator} approved it was revoked."
                take_back_approval(tx, stored, phone.operator, why)
        desk.principals.follow(tx)
        summary = f"Revoked phone {phone.name} of {phone.operator}."
        told = with_reason(summary, action.reason)
        tx.record("phone.revoked", who.actor, told, data={"credential_id": phone.credential_id})
        return summary

    return Outcome(message=await desk.write_for(who, write))


def revoke_phones_of(desk: Desk, tx: Tx, operator: str) -> int:
    """With the key that paired them. Returns how many there were."""
    phones = [row for row in current_phones(tx) if row.operator == operator]
    for phone in phones:
        _end(phone)
    tx.after_commit(lambda: desk.pairings.pop(operator, None))
    return len(phones)


def take_back_approval(tx: Tx, stored: StoredRequest, operator: str, why: str) -> None:
    """A request that still waits goes on waiting, and one that was approved is not sent."""
    request = stored.request
    if request.state is State.PENDING:
        request.approvals = {other: yes for other, yes in request.approvals.items() if other != operator}
    else:
        void_unsent(tx, stored, why)


async def set_push(desk: Desk, phone: PairedPhone, subscription: tuple[str, str, str] | None) -> None:
    """`subscription` is an endpoint with its two keys. A browser has one, so no other phone keeps it."""

    def write(tx: Tx) -> None:
        for row in current_phones(tx):
            is_it = row.credential_id == phone.passkey.credential_id
            if is_it and subscription:
                row.push_endpoint, row.push_p256dh, row.push_auth = subscription
            elif is_it or (subscription and row.push_endpoint == subscription[0]):
                row.unsubscribe()

    await desk.store.write(write)


def _pairing_of(desk: Desk, operator: str) -> Pairing:
    pairing = desk.pairings.get(operator)
    if pairing is None or desk.clock() >= pairing.expires_at_ns:
        raise Refusal(Code.NOT_FOUND, "No pairing is under way, or its link has expired.", hint=_AGAIN)
    return pairing


def _is_same(typed: str, secret: str) -> bool:
    return secrets.compare_digest(typed.encode(), secret.encode())


def _check_is_new(known: list[PhoneRow], passkey: Passkey) -> None:
    if any(row.credential_id == passkey.credential_id for row in known):
        raise Refusal(Code.ALREADY_EXISTS, "That passkey was paired before.", hint=_AGAIN)


def _named(tx: Tx, name: str) -> PhoneRow | None:
    return next((row for row in current_phones(tx) if row.name.lower() == name.lower()), None)


def _end(phone: PhoneRow) -> None:
    phone.revoked = True
    phone.unsubscribe()


def _was_approved_on(tx: Tx, stored: StoredRequest, phone: PhoneRow) -> bool:
    """Whether its operator's latest yes to the request was signed with this phone."""
    if phone.operator not in stored.request.approvals:
        return False
    entries = journal.entries(
        tx, request_id=stored.request.id, kinds=["request.endorsed", "request.approved"]
    )
    own = [entry for entry in entries if entry.actor == f"operator:{phone.operator}"]
    passkey = Signed.model_validate(own[-1].data["signed"]).passkey if own else None
    return passkey is not None and passkey.credential_id == phone.credential_id
