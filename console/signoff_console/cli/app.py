"""The table of commands, and what is said when one is refused."""

from typing import Annotated, Any

import typer
from pydantic import ValidationError
from typer.core import TyperGroup

from signoff_console.cli import (
    accounts,
    agents,
    audit,
    backups,
    deciding,
    demo,
    doctor,
    keys,
    limits,
    operators,
    paper,
    report,
    running,
    setup,
    status,
    stopping,
)
from signoff_console.cli.output import BAD, EXIT_REFUSED, print_json, say
from signoff_shared import VERSION
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.memory import close_memory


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


app = typer.Typer(
    cls=Commands,
    add_completion=False,
    rich_markup_mode=None,  # plain help and errors read well at any width
    pretty_exceptions_enable=False,  # it would print local variables, and some are keys
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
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
        running.start()


for command in (
    *(demo.demo, setup.init, running.serve, running.console, keys.unlock, running.mcp, running.shutdown),
    *(
        status.status,
        doctor.doctor,
        deciding.pending,
        deciding.approve,
        deciding.reject,
        deciding.settle,
        deciding.payout,
    ),
    *(stopping.halt, stopping.resume, stopping.cancel, report.report, backups.backup, backups.restore),
):
    app.command()(command)

app.add_typer(agents.app, name="agent")
app.add_typer(operators.app, name="operator")
app.add_typer(accounts.app, name="account")
app.add_typer(limits.app, name="limits")
app.add_typer(limits.alerts_app, name="alerts")
app.add_typer(audit.app, name="audit")
app.add_typer(paper.app, name="paper")


def run() -> None:
    close_memory()  # the server holds venue keys, and most commands may hold the operator's
    app(prog_name="signoff")
