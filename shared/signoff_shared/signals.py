"""The signals that ask a program to end, and that it can catch."""

import signal

_NAMES = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGXCPU")


def ending_signals() -> list[signal.Signals]:
    """Without those that whoever started the program chose to ignore, as `nohup` does."""
    known = [signal.Signals[name] for name in _NAMES if name in signal.Signals.__members__]
    return [each for each in known if signal.getsignal(each) is not signal.SIG_IGN]


def exit_status(number: int) -> int:
    """What a shell reports for a program that the signal ended."""
    return 128 + number


def unwind_on_signals() -> None:
    """End by an exception, as on Ctrl-C, so that a prompt gives the terminal its echo back."""

    def end(number: int, _: object) -> None:
        raise SystemExit(exit_status(number))

    for each in ending_signals():
        if each is not signal.SIGINT:
            signal.signal(each, end)
