"""Write to a terminal whose locale is not UTF-8, in characters that it has."""

import codecs
import io
import sys
from collections.abc import Callable

from rich.cells import cell_len

# Each is one cell wide, like the character that it stands for.
_STAND_INS = {
    **dict.fromkeys("─━╌−–—", "-"),
    **dict.fromkeys("│┃▏▕▊▎", "|"),
    **dict.fromkeys("╭╮╯╰┌┐└┘", "+"),
    **dict.fromkeys("█▇▆▅■", "#"),
    **dict.fromkeys("▁▂▃▄", "_"),
    **dict.fromkeys("→›▸", ">"),
    **dict.fromkeys("←◂", "<"),
    **dict.fromkeys("●•", "*"),
    **dict.fromkeys("‘’", "'"),  # noqa: RUF001
    **dict.fromkeys("“”", '"'),
    **{"↑": "^", "↓": "v", "□": ".", "·": ".", "…": "~", "×": "x", "µ": "u"},
}


def fit_commands() -> None:
    """A character with no stand-in is spelt as an escape, so that nothing is lost."""

    def spell(char: str) -> bytes:
        return ("..." if char == "…" else _STAND_INS.get(char, char)).encode("ascii", "backslashreplace")

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_handler("signoff-command", spell))


def fit_console() -> None:
    """Every character must keep its width, or it would push the end of its line off the screen."""
    stream = sys.__stderr__  # which Textual draws on
    if sys.platform == "win32" or stream is None:
        return
    from textual.drivers import linux_driver

    encoding = codecs.lookup(sys.stdin.encoding)
    # Textual reads keys as strict UTF-8 and has no setting for that, so any other byte would end the console.
    vars(linux_driver)["getincrementaldecoder"] = lambda _: lambda: encoding.incrementaldecoder("replace")

    def draw(char: str) -> bytes:
        return _STAND_INS.get(char, char).encode(encoding.name, "ignore") or b"?" * cell_len(char)

    if encoding.name != "utf-8":  # by way of ASCII, since East Asian encodings have lines of double width
        stream.reconfigure(encoding="ascii", errors=_handler("signoff-console", draw))


def _handler(name: str, replace: Callable[[str], bytes]) -> str:
    def handle(error: UnicodeError) -> tuple[bytes, int]:
        assert isinstance(error, UnicodeEncodeError)
        return b"".join(map(replace, error.object[error.start : error.end])), error.end

    codecs.register_error(name, handle)
    return name
