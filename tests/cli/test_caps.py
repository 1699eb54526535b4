"""Setting an agent's caps, patterns and the cap on an event, and seeing how much of each is taken."""

from signoff_server.api.metrics import exposition
from tests.cli.test_agents import policy_of
from tests.support.rig import EVENT


async def test_a_pattern_is_previewed_and_narrowing_it_to_a_symbol_needs_no_passphrase(
    signoff, rig, passphrase
):
    said = (await signoff("agent add scout --allow 'fed-*, KXFDE*,north-perp'", "correct horse")).words
    assert "fed-* matches 1 open market: FED-CUT-1." in said and "KXFDE* matches no open market" in said
    assert (await policy_of(rig)).allow == (await rig.instrument_id("NORTH-PERP"), "fed-*", "KXFDE*")

    await signoff("agent set scout --allow fed-cut-1")
    assert (await policy_of(rig)).allow == (EVENT,)
    await signoff("agent set scout --allow 'FED*'", status=1)
    assert "* stands for any text" in (await signoff("agent set scout --allow 'FE?*'", status=2)).words
    found = (await signoff("markets '*th-perp' --json")).json["markets"]
    assert {market["symbol"] for market in found} == {"NORTH-PERP", "SOUTH-PERP"}


async def test_each_cap_is_shown_with_what_is_taken(signoff, rig):
    scout = await rig.add_agent(approval="auto")
    await scout.place(100, "0.63")
    await scout.place(20, "0.50")
    await rig.tick()
    await signoff("agent set scout --max-daily-loss 20 --max-exposure '$200'")
    await signoff("limits set --max-event-usd 90")

    for command in ("agent list", "limits show", "status"):
        said = (await signoff(command)).words
        assert "$20.00 ($1.63 lost today)" in said and "$200.00 ($63.00 held, $10.00 reserved)" in said
        assert command == "agent list" or "$90.00 ($73.00 in its largest event)" in said
    metrics = exposition(await rig.operator.overview()).decode()
    for limit, name, scope, used in (
        ("daily_loss_usd", "scout", "agent", 1.63),
        ("exposure_usd", "scout", "agent", 73.0),
        ("event_usd", "paper", "account", 73.0),
    ):
        assert f'signoff_limit_used{{limit="{limit}",name="{name}",scope="{scope}"}} {used}\n' in metrics
