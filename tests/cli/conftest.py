import asyncio
import json
import shlex
from dataclasses import dataclass

import pytest
from typer.testing import CliRunner

from signoff_console.cli.app import build_app
from signoff_console.identity import SealedKey


@dataclass
class Ran:
    stdout: str
    output: str  # with stderr

    @property
    def words(self):
        """The output, however it was wrapped or boxed."""
        return " ".join(self.output.replace("│", " ").split())

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def command(monkeypatch):
    """Runs a command line in this process, and checks its exit status."""
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    async def run(line, *answers, status=0, **env):
        result = await asyncio.to_thread(
            CliRunner().invoke,
            build_app(line.partition(" ")[0]),
            shlex.split(line),
            input="".join(f"{answer}\n" for answer in answers),
            env={name: str(value) for name, value in env.items()},
            catch_exceptions=False,
        )
        assert result.exit_code == status, result.output
        return Ran(result.stdout, result.output)

    return run


@pytest.fixture
def signoff(command, rig, monkeypatch):
    """The same, as the rig's operator."""
    monkeypatch.setenv("SIGNOFF_HOME", str(rig.home.path))
    return command


@pytest.fixture
def passphrase(rig):
    """Puts the rig's operator key under a passphrase."""
    sealed = SealedKey.seal(rig.key, "correct horse")
    rig.identity.model_copy(update={"key": sealed}).save(rig.home.path / "operator.json")
    return "correct horse"
