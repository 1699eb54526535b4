"""Allowing markets by pattern, from the console."""

from tests.tui.driver import open_console


async def test_the_form_previews_patterns_and_saves_them_with_symbols_and_caps(rig):
    await rig.add_agent()
    async with open_console(rig) as console:
        await console.press("4", "e")
        await console.type("\t\t\t20\t200\t\t\t\t*th-perp, KXFDE*, fed-cut-1")
        await console.sees(
            "*th-perp matches 2 open markets: NORTH-PERP, SOUTH-PERP.", "KXFDE* matches no open"
        )
        await console.sees("enter save")
        await console.press("enter")
        await console.sees("$0 held · $0 reserved · cap $200", "Loss today")
    policy = (await rig.operator.overview()).agents[0].policy
    assert (policy.max_daily_loss_usd, policy.allow) == (
        20,
        (await rig.instrument_id(), "*th-perp", "KXFDE*"),
    )
