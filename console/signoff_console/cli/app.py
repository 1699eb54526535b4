"""The table of commands, and what is said when one is refused."""

import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from pydantic import ValidationError
from typer.core import TyperGroup

from signoff_console.cli.output import BAD, EXIT_REFUSED, print_json, say
from signoff_shared import VERSION
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.memory import close_memory

# Where each is, within this package. Only the one that is run is imported, so that it starts quickly.
_COMMANDS = {
    "demo": "demo.demo",
    "init": "setup.init",
    "serve": "running.serve",
    "console": "running.console",
    "unlock": "keys.unlock",
    "mcp": "running.mcp",
    "shutdown": "running.shutdown",
    "status": "status.status",
    "doctor": "doctor.doctor",
    "pending": "status.pending",
    "show": "show.show",
    "markets": "markets.markets",
    **{name: f"deciding.{name}" for name in ("approve", "reject", "settle", "payout")},
    **{name: f"trading.{name}" for name in ("order", "close", "protect", "flatten")},
    **{name: f"stopping.{name}" for name in ("halt", "resume", "cancel")},
    "scoreboard": "scoreboard.scoreboard",
    "report": "report.report",
    "backup": "backups.backup",
    "restore": "backups.restore",
    "agent": "agents.app",
    "operator": "operators.app",
    "phone": "phones.app",
    "account": "accounts.app",
    "limits": "limits.app",
    "alerts": "limits.alerts_app",
    "audit": "audit.app",
    "paper": "paper.app",
}


class Commands(TyperGroup):
    """Every failure that a user can cause ends as a cause and a next step."""

    def invoke(self, ctx: Any) -> Any:
        wants_json = "--json" in ctx.args
        if ctx.args[-1:] == ["--reason"]:  # as from an empty variable, which must not keep trading on
            ctx.args.append("")
        try:
            return super().invoke(ctx)
        except typer.BadParameter as error:
            if not error.message and error.param and error.param.name in ("pending_id", "order_ids"):
                error.message = "A shell takes #12 for a comment, so type 12."
            raise
        except Refusal as error:
            refusal = error
        except ValidationError as error:
            refusal = Refusal(
                Code.INVALID_ARGUMENT, explain_invalid(error.errors()), hint="Correct it, and try again."
            )
        except UnicodeError:
            refusal = Refusal(Code.INVALID_ARGUMENT, "The input is not UTF-8 text.", hint="Send it as UTF-8.")
        except BrokenPipeError:
            raise  # the reader, such as `head`, has had enough
        except OSError as error:
            cause = (
                f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
            )
            refusal = Refusal(Code.BAD_SETUP, cause)
        if wants_json:
            print_json(refusal.problem())
        say(refusal.cause, BAD, aside=True)
        say(refusal.hint, aside=True)
        raise typer.Exit(EXIT_REFUSED)


def signoff(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Approve what AI agents want to trade.

    With no command: set up on the first run, start the server if none runs, and open the console.
    """
    if version:
        say(f"signoff {VERSION}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        _load("running.start")()


def _load(place: str) -> Any:
    module, _, name = place.partition(".")
    return getattr(import_module(f"signoff_console.cli.{module}"), name)


def build_app(typed: str = "") -> typer.Typer:
    """With only the command `typed`, if that is one. Help, and the answer to a typo, need them all."""
    app = typer.Typer(
        cls=Commands,
        add_completion=False,
        rich_markup_mode=None,  # plain help and errors read well at any width
        pretty_exceptions_enable=False,  # it would print local variables, and some are keys
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(signoff)
    for name in [typed] if typed in _COMMANDS else _COMMANDS:
        if isinstance(command := _load(_COMMANDS[name]), typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def run() -> None:
    close_memory()  # the server holds venue keys, and most commands may hold the operator's
    build_app("".join(sys.argv[1:2]))(prog_name="signoff")
