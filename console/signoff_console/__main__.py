"""The `signoff` command."""

import atexit
import gc
import os
import sys


def main() -> None:
    gc.set_threshold(20_000)  # at the default, a quarter of the start goes on collecting during imports
    # A desktop client waits for the bridge to start, so nothing else is loaded first.
    if sys.argv[1:] == ["mcp"]:
        from signoff_console import bridge

        sys.exit(bridge.main())
    else:
        # httpx would load its own command line, with click and pygments. It does without if this fails.
        sys.modules["httpx._main"] = None  # type: ignore[assignment]
        atexit.register(gc.freeze)  # or the exit would search every module for garbage
        if sys.argv[1:2] in (["status"], ["pending"]):
            _prepare_for_one_read()
        from signoff_console.cli.app import run
        from signoff_console.encoding import fit_commands
        from signoff_shared.signals import unwind_on_signals

        fit_commands()
        unwind_on_signals()
        run()


def _prepare_for_one_read() -> None:
    """Skips what a command does not need if it reads once, on one thread, and exits."""
    gc.disable()
    sys.modules["h2"] = None  # type: ignore[assignment]  # httpcore does without HTTP/2
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # or it reads every installed package's metadata
    from signoff_shared.model import Strict, View

    # Few models are used. A server must build them all at once, since its threads could race to.
    View.model_config["defer_build"] = Strict.model_config["defer_build"] = True


if __name__ == "__main__":
    main()
