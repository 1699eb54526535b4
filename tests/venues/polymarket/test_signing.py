"""Signatures, amounts and addresses, against the vectors and the official SDK."""

import json
from decimal import Decimal

import pytest
from eth_account import Account
from polymarket._internal import wallet as sdk_wallet
from polymarket._internal.actions.orders import context, limit, orders, post, typed_data, types
from polymarket._internal.hmac import build_hmac_signature
from polymarket._internal.l1_auth import sign_api_key_auth
from polymarket.environments import PRODUCTION

from signoff_server.venues.polymarket.drafting import draft_order
from signoff_server.venues.polymarket.listing import Listing
from signoff_server.venues.polymarket.rows import ClobMarket
from signoff_server.venues.polymarket.signing import (
    SIGNATURE_TYPES,
    Offer,
    Signer,
    exchange_for,
    sign_request,
    wallets_of,
)
from signoff_shared.orders import Terms
from tests.venues.polymarket import proofs
from tests.venues.polymarket.standin import CREDENTIALS, PRIVATE_KEY, WALLETS
from tests.venues.polymarket.world import Market
from tests.venues.support import specs

SDK = PRODUCTION._config
SDK_WALLET_TYPES = {"key": "EOA", "proxy": "POLY_PROXY", "safe": "GNOSIS_SAFE", "deposit": "DEPOSIT_WALLET"}
KEY_ONE = f"{1:064x}"


@pytest.fixture
def vectors():
    return json.loads((specs("polymarket") / "signing-vectors.json").read_text())


def test_orders_hash_and_sign_as_the_vectors_do(vectors):
    assert len(vectors["orders"]) == 4
    for vector in vectors["orders"]:
        order, contract = (
            vector["order"],
            vector["name"].partition("wallet_")[2] or vector["name"].partition("_")[2],
        )
        wallet_type = list(SIGNATURE_TYPES)[order["signatureType"]]
        fields = (order[name] for name in ("makerAmount", "takerAmount", "salt", "timestamp"))
        exchange = exchange_for(order["tokenId"], is_neg_risk=contract == "neg_risk")

        order_hash, signed = Signer(KEY_ONE, order["maker"], wallet_type).sign_order(
            Offer(order["tokenId"], True, *fields), exchange
        )

        assert (order_hash, signed["signature"]) == (vector["order_hash"], vector["signature"])
        # The stand-in's own checks are held to the vectors too.
        checked = proofs.order_hash_and_signer(signed, contract.removeprefix("protocol_"))
        assert checked == (order_hash, vectors["address"].lower())


def test_logins_and_requests_sign_as_the_vectors_do(vectors):
    l1, l2 = vectors["l1"], vectors["l2"]
    assert Signer(KEY_ONE, None, "key").sign_login(l1["timestamp"]) == l1["signature"]
    request = (l2["timestamp"], l2["method"], l2["path"], l2["body"].encode())
    assert sign_request(l2["secret"], *request) == l2["signature"]


def test_logins_and_requests_sign_as_the_sdk_does():
    theirs = sign_api_key_auth(Account.from_key(PRIVATE_KEY), chain_id=137, timestamp=1800000000)
    assert Signer(PRIVATE_KEY, None, "key").sign_login(1800000000) == theirs.signature
    for secret in (CREDENTIALS["secret"], CREDENTIALS["secret"].rstrip("=")):
        theirs = build_hmac_signature(secret=secret, timestamp=7, method="POST", path="/order", body='"é"')
        assert sign_request(secret, 7, "POST", "/order", '"é"'.encode()) == theirs


@pytest.mark.parametrize("contract", ["standard", "neg_risk", "v2"])
@pytest.mark.parametrize("wallet_type", WALLETS)
def test_the_whole_request_equals_the_sdks(wallet_type, contract, monkeypatch):
    made_up, action = Market("m", "M?", contract), "sell" if contract == "neg_risk" else "buy"
    token, signer = made_up.tokens[1], Signer(PRIVATE_KEY, WALLETS[wallet_type], wallet_type)
    # A protocol v2 market may be neg-risk too, and still has its own contract.
    rules = ClobMarket(t=[{"t": each} for each in made_up.tokens], mts="0.01", nr=contract != "standard")
    price, count = Decimal("0.37"), Decimal("12.34")
    terms = Terms(instrument_id=1, side="no", action=action, count=count, limit_price=price, post_only=True)
    ours = draft_order(
        Listing.of(made_up.gamma_row()), rules, terms, signer, unique_id="f" * 32, now_ns=10**18, expiry_s=600
    )

    monkeypatch.setattr(orders, "_generate_salt", lambda: 2**53 - 1)
    monkeypatch.setattr(orders, "_current_timestamp_ms", lambda: 10**12)
    side = action.upper()
    offered, requested = limit._compute_limit_order_amounts(
        price=price, size=count, side=side, tick_size=rules.tick
    )
    draft = types.OrderDraft(
        chain_id=SDK.chain_id,
        exchange_address=context.resolve_order_exchange_address(
            SDK, asset_id=token, neg_risk=rules.is_neg_risk
        ),
        expiration=10**9 + 660,
        funder_address=signer.wallet,
        offered_amount=offered,
        order_type="GTD",
        side=side,
        signer=signer.address,
        requested_amount=requested,
        asset_id=token,
    )
    unsigned = orders.create_unsigned_order(
        draft, wallet=signer.wallet, wallet_type=SDK_WALLET_TYPES[wallet_type]
    )
    raw = Account.sign_typed_data(PRIVATE_KEY, full_message=typed_data.build_order_typed_data(unsigned))
    signature = typed_data.build_order_signature(unsigned, "0x" + raw.signature.hex())
    signed = orders.create_signed_order(unsigned, signature, post_only=True)

    assert ours.body | {"owner": "k"} == post.build_post_order_request(signed, owner_api_key="k")[1]


def test_wallet_addresses_are_the_sdks():
    owner, derivation = Account.from_key(PRIVATE_KEY).address, SDK.wallet_derivation
    ours = wallets_of(owner)
    theirs = {
        at: sdk_wallet.try_classify_wallet_type(signer=owner, wallet=at, config=derivation) for at in ours
    }
    assert len(ours) == 5
    assert {at: SDK_WALLET_TYPES[kind] for at, kind in ours.items()} == theirs
