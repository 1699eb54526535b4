"""Venues that other packages register. Each package here is a folder on the path, as pip would leave it."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from signoff_server.config import load_config
from signoff_server.doctor import examine
from signoff_server.entry import add_account
from signoff_server.store.home_files import read_files
from signoff_server.venues import installed
from signoff_shared.codes import Code
from tests.support.rig import FROZEN_PAPER, Rig, refused

KIOSK = '[accounts.stall]\nvenue = "kiosk"\n'
CONNECTS = """
from signoff_venue import Connection, VenueSettings
class Settings(VenueSettings):
    def connect(self, account, home, clock):
        {}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installing a package again replaces its entry point."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples" / "kiosk")

    def install(package, entry, source=""):
        about = site / f"{package}-1.0.dist-info"
        about.mkdir(exist_ok=True)
        (about / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        (about / "entry_points.txt").write_text(f"[signoff.venues]\n{entry}\n")
        (site / "acme.py").write_text(source)
        installed.venue_names()
        return site

    yield install
    sys.modules.pop("acme", None)
    installed._claims.cache_clear()


def failures(rig, account):
    return [
        each.detail for each in examine(rig.home, rig.clock).accounts[account] if each.verdict == "failed"
    ]


async def test_a_package_adds_a_venue_whose_file_is_backed_up(install, tmp_path):
    install("kiosk", "kiosk = signoff_kiosk:KioskSettings")
    rig = Rig(tmp_path / "home")
    await asyncio.to_thread(add_account, rig.home, "stall", "Kiosk", {"starting_usd": "$2,500"}, None)
    async with rig:
        assert rig.desk.accounts["stall"].snapshot.cash_usd == 2500
    assert "venue-kiosk-stall.db" in dict(read_files(rig.home, []))


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("import absent_sdk", "No module named 'absent_sdk'"),
        ("raise SystemExit(1)", "SystemExit at "),
        ("Settings = 7", "acme:Settings is not a subclass of VenueSettings"),
        (CONNECTS.format("import absent_sdk"), "No module named 'absent_sdk'"),
        (CONNECTS.format("raise KeyError('the secret')"), "KeyError at "),
        (CONNECTS.format("return Connection(None, 'kiosk', 'live', True, '')"), "only a subclass of Remote"),
    ],
)
def test_doctor_names_a_broken_package_under_its_account_only(install, tmp_path, source, why):
    install("acme", "kiosk = acme:Settings", source)
    rig = Rig(tmp_path / "home", FROZEN_PAPER + KIOSK)

    [failure] = failures(rig, "stall")
    assert f"from the package acme 1.0, cannot be loaded: {why}" in failure and "secret" not in failure
    assert failures(rig, "paper") == []


async def test_a_package_that_breaks_stops_only_its_account_and_keeps_its_books(install, tmp_path):
    install("kiosk", "kiosk = signoff_kiosk:KioskSettings")
    async with Rig(tmp_path / "home", FROZEN_PAPER + KIOSK) as rig:
        install("kiosk", "kiosk = acme:Settings", "import absent_sdk")
        await rig.restart()
        await rig.tick()
        paper, stall = (await rig.operator.overview()).accounts
        assert (paper.problem, paper.can_trade) == (None, True)
        assert "absent_sdk" in stall.problem and (stall.can_trade, stall.mode) == (False, "paper")

        install("kiosk", "kiosk = signoff_kiosk:KioskSettings")
        await rig.restart()
        _, stall = (await rig.operator.overview()).accounts
        assert (stall.problem, stall.state) == (None, "trading")  # one that had changed would be halted


@pytest.mark.parametrize("name", ["kalshi", "Kalshi"])
def test_a_name_that_two_packages_claim_is_given_to_neither(install, tmp_path, name):
    install("acme", f"{name} = acme:Settings")
    rig = Rig(tmp_path / "home", '[accounts.k]\nvenue = "kalshi"\nenvironment = "demo"\n')

    [failure] = failures(rig, "k")
    assert "kalshi is registered by acme 1.0 and signoff" in failure
    with refused(Code.BAD_SETUP):
        add_account(rig.home, None, "kalshi", {"environment": "paper"}, None)
    assert "acme" not in sys.modules


def test_an_unknown_venue_lists_those_installed_without_loading_them(install, tmp_path):
    install("acme", "acme = acme:Settings")
    (path := tmp_path / "config.toml").write_text(KIOSK)

    with refused(Code.BAD_SETUP) as caught:
        load_config(path)
    assert "accounts.stall.venue: it must be one of those installed: acme, " in caught.value.cause
    assert "acme" not in sys.modules


def test_an_install_from_before_the_entry_points_is_told_to_reinstall(install, tmp_path):
    (path := tmp_path / "config.toml").write_text(FROZEN_PAPER)

    with refused(Code.BAD_SETUP):
        install("signoff", "")
    with refused(Code.BAD_SETUP) as caught:
        load_config(path)
    assert "pip install --editable ." in caught.value.hint


def test_only_the_venues_that_the_config_names_are_imported(tmp_path):
    (path := tmp_path / "config.toml").write_text('[accounts.k]\nvenue = "kalshi"\nenvironment = "demo"\n')
    script = (
        "import pathlib, sys; from signoff_server.config import load_config;"
        "load_config(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()

    assert [name for name in installed.venue_names() if f"signoff_server.venues.{name}" in modules] == [
        "kalshi"
    ]
