# ruff: noqa: E402
import gc

gc.disable()  # until all is imported

import os

import pytest
from hypothesis import settings

from signoff_console import identity
from tests.support import shortcuts, stores
from tests.support.rig import Rig
from tests.support.zones import time_zone

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
shortcuts.spare_the_machine()


@pytest.fixture(autouse=True)
def _no_real_home(monkeypatch, tmp_path):
    """Whatever the developer has exported, no test reaches their own Signoff."""
    for name in ("SIGNOFF_URL", "SIGNOFF_TOKEN", "SIGNOFF_OPERATOR_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SIGNOFF_HOME", str(tmp_path / "no-home"))


@pytest.fixture(autouse=True, scope="session")
def _in_utc():
    """Wherever the developer is."""
    with time_zone("UTC"):
        yield


@pytest.fixture(autouse=True)
def _cheap_passphrases(monkeypatch):
    """A key is stored with its cost, so another process can open it too."""
    monkeypatch.setattr(identity, "_SCRYPT_COST", 16)


@pytest.fixture(autouse=True)
def _drops_its_databases():
    """Each takes 8 MB, and hundreds take minutes to remove once they have reached the disk."""
    kept = len(stores.DATABASES)  # those of a fixture that outlives the test
    yield
    while stores.DATABASES[kept:]:
        stores.run_as_admin(f"DROP DATABASE {stores.DATABASES.pop()} WITH (FORCE)")


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path / "home") as rig:
        yield rig


def pytest_collection_finish():
    gc.freeze()  # else each full collection walks all that was imported
    gc.set_threshold(50_000, 20, 100)
    gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    """pytest would give a later test the name of a folder that it has removed, and some caches go by path."""
    folder = item.funcargs.get("tmp_path")
    yield
    if folder:
        folder.mkdir(exist_ok=True)


def pytest_sessionfinish():
    gc.freeze()  # pytest is about to collect five times


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    return (os.cpu_count() or 1) + 1  # a test often waits for a server


@pytest.fixture(scope="session", autouse=True)
def _shortcuts():
    with pytest.MonkeyPatch.context() as patch:
        shortcuts.compile_each_statement_once(patch)
        shortcuts.migrate_an_empty_file_once(patch)
        yield
