"""The `signoff` command."""

import gc
import sys


def main() -> None:
    gc.set_threshold(20_000)  # at the default, a quarter of the start goes on collecting during imports
    # A desktop client waits for the bridge to start, so nothing else is loaded first.
    if sys.argv[1:] == ["mcp"]:
        from signoff_console import bridge

        sys.exit(bridge.main())
    else:
        from signoff_console.cli.app import run
        from signoff_console.encoding import fit_commands
        from signoff_shared.signals import unwind_on_signals

        fit_commands()
        unwind_on_signals()
        run()


if __name__ == "__main__":
    main()
