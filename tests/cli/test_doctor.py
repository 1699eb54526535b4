"""`signoff doctor`. Every account here is on a loopback stand-in."""

import shutil
import time
from collections import namedtuple

import pytest

from signoff_console.cli import doctor
from tests.venues.kalshi.stand_in import PREFIX, StandIn
from tests.venues.support import Loopback

Usage = namedtuple("Usage", "free")


@pytest.fixture(autouse=True)
def _roomy_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Usage(10**11))


async def troubles(signoff, status=0, **env):
    """Each check that is not ok, which must name its fix."""
    report = (await signoff("doctor --json", status=status, **env)).json
    found = [each for each in report["findings"] if each["verdict"] != "ok"]
    assert report["ok"] == (status == 0) and all(each["fix"] for each in found)
    return {(each["subject"], each["check"]): each["verdict"] for each in found}


async def test_it_finds_each_fault_of_the_home_and_the_server(signoff, rig, monkeypatch):
    usual = {("home", "operator"): "warning"}  # the rig's key has no passphrase
    rig.home.config_file.chmod(0o644)
    assert await troubles(signoff) == usual
    assert "Nothing failed, with 1 warning." in (await signoff("doctor")).words

    rig.home.path.chmod(0o755)
    assert f"Fix: Run `chmod 700 {rig.home.path}`" in (await signoff("doctor", status=1)).words
    rig.home.path.chmod(0o700)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: Usage(10**7))
        patch.setattr(doctor, "VERSION", "9.9")
        failed = {("home", "disk"): "failed", ("server", "version"): "failed"}
        assert await troubles(signoff, 1) == usual | failed

    await signoff("account add second --venue paper")
    assert await troubles(signoff) == usual
    rig.home.config_file.write_text(rig.home.config_file.read_text().partition("[accounts.second]")[0])
    assert await troubles(signoff) == usual | {("server", "accounts"): "warning"}

    elsewhere = {"SIGNOFF_HOME": rig.home.path / "none", "SIGNOFF_OPERATOR_FILE": rig.home.operator_file}
    remote = await troubles(signoff, SIGNOFF_URL=rig.url, **elsewhere)
    assert remote == usual | {("home", "config"): "warning"}

    rig.identity.model_copy(update={"token": "sot_wrong"}).save(rig.home.operator_file)
    assert await troubles(signoff, 1) == usual | {("server", "operator"): "failed"}

    await rig.stop()
    usual |= {("server", "running"): "warning"}
    assert await troubles(signoff) == usual
    assert (await troubles(signoff, 1, SIGNOFF_URL=rig.url))["server", "running"] == "failed"

    rig.home.config_file.write_text('[accounts.paper]\nvenue = "paper"\n')
    rig.home.store_file.write_text("not a store, and long enough for SQLite to see that it is not one")
    assert await troubles(signoff, 1) == usual | {("home", "store"): "failed"}
    rig.home.config_file.write_text('[accounts.paper]\nvenue = "paper"\nsede = 3\n')
    assert "Did you mean seed?" in (await signoff("doctor", status=1)).words


async def test_with_no_home_it_says_so_and_makes_none(command, tmp_path):
    assert "signoff init" in (await command("doctor", status=1)).words
    assert list(tmp_path.iterdir()) == []


async def test_it_checks_each_account_and_only_reads(signoff, rig, tmp_path):
    await rig.stop()
    kalshi, home = StandIn(time.time_ns), rig.home
    async with Loopback(kalshi) as served:
        dry = f'[accounts.dry]\nvenue = "kalshi"\nenvironment = "paper"\nbase_url = "{served.url}{PREFIX}"\n'
        keyless = dry.replace("dry", "keyless").replace("paper", "demo")
        stranger = StandIn(time.time_ns).config(served.url, tmp_path, "stranger")
        with home.config_file.open("a") as config:
            config.write(kalshi.config(served.url, home.path) + dry + keyless + stranger)
        [key_file] = home.path.glob("*.pem")
        key_file.chmod(0o644)
        files = {path: path.read_bytes() for path in home.path.iterdir()}

        found = await troubles(signoff, 1)
        words = (await signoff("doctor", status=1)).words

    assert {where for where, verdict in found.items() if verdict == "failed"} == {
        ("account kalshi", "private_key_file"),
        ("account keyless", "settings"),
        ("account stranger", "key"),
    }
    assert found["home", "OS user"] == found["account kalshi", "resting orders"] == "warning"
    assert "can read the keys of kalshi, keyless, stranger" in words and "$1,100.00 is available" in words
    assert key_file.read_text().splitlines()[1] not in words
    assert {call.route.split()[0] for call in kalshi.calls} == {"GET"}
    assert {path: path.read_bytes() for path in home.path.iterdir()} == files

    home.operator_file.rename(tmp_path / "moved.json")
    found = await troubles(signoff, 1)
    assert ("home", "OS user") not in found and found["account dry", "venue"] == "failed"
