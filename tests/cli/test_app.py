import re
import subprocess
import sys
from pathlib import Path

import typer

from signoff_console.cli.app import build_app


def leaves(command, path=()):
    if not hasattr(command, "commands"):
        return {" ".join(path): command}
    return {
        line: leaf
        for name, child in command.commands.items()
        for line, leaf in leaves(child, (*path, name)).items()
    }


def test_the_manual_names_every_command_and_flag():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    commands = leaves(typer.main.get_command(build_app()))
    flags = {
        flag for leaf in commands.values() for param in leaf.params for flag in param.opts if "--" in flag
    }

    assert [line for line in commands if f"`signoff {line}" not in manual] == []
    assert flags - set(re.findall(r"--[a-z-]+", manual)) == set()


def test_the_commands_load_neither_the_server_nor_the_console():
    script = "import sys; from signoff_console.cli.app import build_app; build_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout

    assert "typer" in loaded.split()
    assert not {"signoff_server", "textual", "mcp"} & set(loaded.split())


async def test_a_server_that_is_down_is_said_before_the_passphrase_is_asked_for(signoff, rig, passphrase):
    await rig.stop()

    for line in ("resume", "halt", "agent add scout", "operator recover"):
        assert "signoff serve" in (await signoff(line, status=1)).words
    assert (await signoff("pending --json", status=1)).json["code"] == "server_unreachable"


async def test_what_is_not_an_address_is_refused(signoff):
    for address in ("http://127.0.0.1:port", "ftp://127.0.0.1", "127.0.0.1:99999"):
        assert "SIGNOFF_URL" in (await signoff("status", status=1, SIGNOFF_URL=address)).words


async def test_what_is_not_an_id_is_refused(signoff):
    for typed in ("0", "1.5", "abc", "9" * 30):
        assert "is not an id" in (await signoff(f"approve {typed}", status=2)).words


async def test_the_console_needs_a_terminal(signoff):
    for line in ("", "console"):
        assert "needs a terminal" in (await signoff(line, status=1)).words


async def test_serving_says_what_is_missing(command, tmp_path):
    (tmp_path / "cert.pem").touch()

    assert "signoff init" in (await command("serve --port 0", status=1)).words
    assert "go together" in (await command(f"serve --port 0 --tls-cert {tmp_path}/cert.pem", status=2)).words
