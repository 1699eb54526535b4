"""`signoff phone`, and what `signoff doctor` says of [phone]."""

import shutil
from types import SimpleNamespace

import pytest

from signoff_shared.api.phones import PairingLink
from tests.support.phone import Phone, with_phone
from tests.support.rig import FROZEN_PAPER, Rig


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path, with_phone()) as rig:
        yield rig


async def test_pair_list_and_revoke(signoff, rig, passphrase):
    assert "No phone is paired" in (await signoff("phone list")).words
    link = PairingLink(**(await signoff("phone pair --json")).json)
    assert "No phone has made a passkey" in (await signoff("phone pair --code 123456", status=1)).words
    code = await (phone := Phone(rig)).offer(link)
    assert "six digits" in (await signoff("phone pair --code 12", status=1)).words
    paired = await signoff(f"phone pair --code '{code[:3]} {code[3:]}' --name work", passphrase)
    assert "passkey is synced" in paired.words and "Paired phone work for ana." in paired.words
    assert "work ana approve synced off" in (await signoff("phone list")).words
    assert (await phone.send("/screens/")).status_code == 200

    assert "Did you mean work?" in (await signoff("phone revoke wrok", status=1)).words
    await signoff("phone revoke work")
    assert (await signoff("phone list --json")).json["phones"][0]["revoked"]
    assert (await phone.send("/screens/")).status_code == 401


async def test_doctor_follows_the_address_and_finds_stranded_phones(signoff, rig, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**11))
    good, url = rig.home.config_file.read_text(), rig.desk.config.phone.url
    await Phone(rig).pair()
    said = (await signoff("doctor")).words
    assert f"{url} leads to the page." in said and "has not been tried on a real phone" in said

    rig.home.config_file.write_text(good.replace(url, rig.url.replace("127.0.0.1", "localhost")))
    await rig.restart()
    said = (await signoff("doctor", status=1)).words
    assert "leads to the agents' port" in said and f"Phone iPhone was paired at {url}" in said

    await rig.stop()
    assert "so phone.url is not checked" in (await signoff("doctor")).words
    rig.home.config_file.write_text(good.partition(FROZEN_PAPER)[0] + FROZEN_PAPER)
    await rig.start()
    assert "Add [phone]" in (await signoff("phone pair", status=1)).words
