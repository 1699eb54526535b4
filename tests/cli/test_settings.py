"""limits, account, alerts and paper."""

from decimal import Decimal

import pytest

from signoff_shared.policy import AccountLimits
from tests.support.rig import EVENT, FROZEN_PAPER, PERP, Rig


async def limits_of(rig):
    return (await rig.operator.overview()).accounts[0].limits


async def test_limits_are_set_freely_and_removed_with_the_passphrase(signoff, rig, passphrase):
    await signoff(
        "limits set --max-daily 2,500 --max-position 400 --max-position-usd '$300' --collar 7.5% "
        "--max-daily-loss 90"
    )
    await signoff("limits set --max-live-daily 1000")

    assert await limits_of(rig) == AccountLimits(
        max_daily_usd=2500,
        max_position_contracts=400,
        max_position_usd=300,
        collar_pct=Decimal("7.5"),
        max_daily_loss_usd=90,
    )
    assert (await signoff("limits show --json")).json["desk"]["max_live_daily_usd"] == "1000"
    assert "collar 7.5%" in (await signoff("limits show --account paper")).words
    await signoff("limits set --account paper --collar none", status=1)
    await signoff("limits set --account paper --collar none", passphrase)
    assert (await limits_of(rig)).collar_pct is None


async def test_a_limit_that_could_mean_two_things_is_refused(signoff, rig):
    await signoff("limits set", status=2)
    await signoff("limits set --account paper --max-live-daily 5", status=2)
    await signoff("limits set --max-position '$400'", status=2)
    assert "Did you mean paper?" in (await signoff("limits show --account papr", status=1)).words

    assert await limits_of(rig) == AccountLimits()


async def test_a_change_of_toolset_is_told_what_to_do_instead(signoff):
    refused = await signoff("agent set scout --toolset plain", status=2)
    assert "agent add NAME --toolset plain" in refused.words and "agent revoke scout" in refused.words


async def test_with_two_accounts_one_must_be_named(command, tmp_path):
    async with Rig(tmp_path / "no-home", FROZEN_PAPER + FROZEN_PAPER.replace(".paper", ".spare")):
        for line in ("limits set --max-daily 5", "agent add scout", f"paper move {EVENT} 0.5"):
            assert "paper, spare" in (await command(line, status=1)).words
            await command(f"{line} --account spare")
        listed = (await command("account list --json")).json["accounts"]

    assert {each["name"]: each["limits"]["max_daily_usd"] for each in listed} == {"paper": None, "spare": "5"}


async def test_an_agents_limits_are_shown_under_each_of_its_accounts(command, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "signoff_server.desk.admin.agents._check_accounts", lambda *_: None
    )  # both are simulated
    async with Rig(tmp_path / "no-home", FROZEN_PAPER + FROZEN_PAPER.replace(".paper", ".spare")):
        await command("agent add punter --toolset parlayx --account paper,spare")
        assert list((await command("limits show --account spare --json")).json["agents"]) == ["punter"]


async def test_accounts_show_their_mode_and_say_when_figures_are_old(signoff, rig):
    await rig.tick()
    assert "paper (simulated) PAPER trading $" in (await signoff("account list")).words

    await signoff("paper fault down")
    rig.clock.advance(30)
    await rig.tick()

    assert "last read 30 s ago" in (await signoff("account list")).words


async def test_testing_alerts_says_how_to_set_them_up(signoff):
    assert "[alerts]" in (await signoff("alerts test", status=1)).words


@pytest.mark.parametrize(
    ("symbol", "typed", "mark"), [(EVENT, "'$0.55'", "0.55"), (PERP, "-4.25", "-4.25"), (PERP, "0", "0")]
)
async def test_a_paper_price_moves_to_what_was_typed(signoff, symbol, typed, mark):
    await signoff(f"paper move {symbol.lower()} {typed}")

    [market] = (await signoff(f"paper markets {symbol} --json")).json["markets"]
    assert market["mark"] == mark


async def test_cents_for_an_events_price_must_be_marked_as_cents(signoff):
    assert "not a price here" in (await signoff(f"paper move {EVENT} 55", status=1)).words
    assert "moved to $0.55" in (await signoff(f"paper move {EVENT} 55c")).words


async def test_a_reset_asks_first(signoff, rig):
    await rig.approve(await (await rig.add_agent()).place())

    await signoff("paper reset", "n", status=1)
    assert f"{EVENT} paper 10 YES" in (await signoff("status")).words
    await signoff("paper reset --yes")

    assert await rig.venue.positions() == []
