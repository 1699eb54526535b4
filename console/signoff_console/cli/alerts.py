"""The open alerts, each with the command that answers it."""

from signoff_console.cli.output import BAD, WARNING, moment, say
from signoff_console.cli.stopping import resume_command
from signoff_shared.api.sentences import read
from signoff_shared.api.views import Overview

_NEXT_STEPS = {
    "LOCKED": "Run `signoff unlock`.",
    "STOP FAILED": "`signoff close MARKET` closes what is left, and `signoff protect` sets a new stop.",
    "UNKNOWN": "If the venue's own records tell you which, end it with `signoff settle ID`.",
}
_HALT_LABELS = {"halted": "HALTED", "reduce_only": "REDUCE-ONLY"}


def show_alerts(overview: Overview) -> None:
    for alert in overview.alerts:
        style = BAD if alert.role == "bad" else WARNING
        say(f"{alert.label}: {read(alert.sentence, overview.now_ns)}", style, lead="! ")
        if step := _NEXT_STEPS.get(alert.label):
            say(step, lead="  ")
        for halt in overview.halts:
            if _HALT_LABELS[halt.level] == alert.label:
                say(f"Since {moment(halt.since_ns)}; `{resume_command(halt.scope)}` lifts it.", lead="  ")
