"""An agent's own probability, in each toolset. It is stored as the chance of the side that is traded."""

from decimal import Decimal as D

from signoff_server.desk.context.requests import find_request
from tests.tools.nord import client as nord
from tests.tools.parlayx import client as parlayx


async def legs_of(rig, pending_id):
    return (await rig.desk.store.read(lambda tx: find_request(tx, pending_id))).legs


async def test_it_is_stored_and_journalled_with_what_would_have_filled(rig, connect):
    agent = await connect()
    staged = await agent.staged(count=10, price_pips=6400)
    for sent in (62, -0.1, "likely", True, "101%"):
        refusal = await agent.refused("invalid_argument", "place_order", **staged, probability=sent)
        assert refusal["details"]["fields"] == ["probability"]
        assert ("send 0.62" in refusal["error"]) == (sent == 62)
    placed = await agent.ok("place_order", **staged, probability="70%")

    [leg] = await legs_of(rig, placed["pending_id"])
    assert leg.probability == D("0.7")
    assert (leg.fillable_count, leg.fillable_price, leg.fillable_fee_usd) == (10, D("0.63"), D("0.063"))
    [entry] = await rig.journal("request.submitted")
    assert entry.data["probabilities"] == ["0.7"]


async def test_on_a_yes_book_it_is_the_chance_of_yes_whichever_side_is_traded(rig, connect):
    agent = parlayx.Punter(await connect.with_token(await parlayx.add_agent(rig, approval="auto")))
    await agent.ok("kalshi_submit_order", **parlayx.bid("0.63"))
    await parlayx.later(rig)
    asks = [parlayx.bid("0.70", count, side="ASK", probability=0.6) for count in ("10", "20")]
    batch = await agent.ok("kalshi_submit_orders", orders=[*asks, parlayx.bid()])

    legs = await legs_of(rig, batch["approval"]["pendingId"])
    assert [(leg.action, leg.side, leg.probability) for leg in legs] == [
        ("sell", "yes", D("0.6")),
        ("buy", "no", D("0.4")),
        ("buy", "yes", None),
    ]


async def test_a_perpetual_takes_one_too(rig, connect):
    agent = nord.NordAgent(await connect.with_token(await nord.add_agent(rig)))
    await agent.place(nord.limit(await agent.market_id()), probability=0.55)
    [entry] = await rig.journal("request.submitted")
    assert entry.data["probabilities"] == ["0.55"]
