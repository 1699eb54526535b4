"""The console and the prompts on a real terminal: signals, and encodings other than UTF-8."""

import os
import signal
import termios

from signoff_console.identity import SealedKey
from tests.e2e.processes import Program, environment, until


def echoes(program):
    return bool(termios.tcgetattr(program._ours)[3] & termios.ECHO)


async def test_a_console_draws_in_the_terminals_encoding_and_leaves_it_as_it_was(rig):
    await (await rig.add_agent()).place(rationale="Größe 5 € 東京 end")
    env = environment(SIGNOFF_HOME=rig.home.path, PYTHONIOENCODING="iso-8859-15")
    with Program("console", env=env) as console:
        await until(lambda: "Größe 5 € ???? end".encode("iso-8859-15") in console._printed)
        assert "\\u" not in console.text
        os.write(console._ours, "ä".encode("iso-8859-15"))
        await until(lambda: "layout sent ä".encode("iso-8859-15") in console._printed)
        assert not echoes(console)

        console.process.send_signal(signal.SIGTERM)

        assert await console.exit_status() == 128 + signal.SIGTERM
        assert echoes(console)
        await until(lambda: b"\x1b[?1049l" in console._printed)  # it has left the alternate screen


async def test_a_passphrase_prompt_gives_the_echo_back(rig):
    key = SealedKey(secret="00", salt="00")
    rig.identity.model_copy(update={"key": key}).save(rig.home.operator_file)
    with Program("agent", "add", "scout", env=environment(SIGNOFF_HOME=rig.home.path)) as command:
        await command.sees("Passphrase:")
        assert not echoes(command)
        command.process.send_signal(signal.SIGHUP)
        assert await command.exit_status() == 128 + signal.SIGHUP
        assert echoes(command)
