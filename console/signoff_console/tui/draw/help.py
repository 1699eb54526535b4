"""The help: the keys as they are mapped now, beginning with those of the open page."""

from rich.text import Text

from signoff_console.tui.draw.lines import BLANK, beside, heading, labelled, line, wrap
from signoff_console.tui.keys import ANYWHERE, COMMANDS, Keymap

_COLUMN_WIDTH = 52
_LEGEND = {
    "■ □": "A gauge's used part, and the part that waiting or unknown orders reserve.",
    "! 2": "An order with two warnings. You approve it by typing its count.",
    "?": "A figure that Signoff does not know. It never guesses.",
    "Agent says": "The agent's own words. Signoff has not checked them.",
    "If down": "What guards resting orders if Signoff itself stops.",
    "Times": "The server's clock, in your time zone. The daily caps count a UTC day.",
}


def draw_help(keymap: Keymap, page: str, width: int) -> list[Text]:
    places = list(dict.fromkeys([page, ANYWHERE, *(command.place for command in COMMANDS.values())]))
    if width >= 2 * _COLUMN_WIDTH:
        half = width // 2
        left, right = (_keys(keymap, some, half - 2) for some in (places[:-3], places[-3:]))
        lines = beside(left, half, right)
    else:
        lines = _keys(keymap, places, width)
    lines.append(heading(line(("Reading the screen", "text.strong")), BLANK, width))
    lines += [text for sign, sense in _LEGEND.items() for text in labelled(sign, line(sense), width, 3, 12)]
    remap = "Remap keys under [keys] in console.toml, in Signoff's home. docs/console.md has the names."
    return [*lines, BLANK, *wrap(line((remap, "muted")), width)]


def _keys(keymap: Keymap, places: list[str], width: int) -> list[Text]:
    lines = []
    for place in places:
        lines.append(heading(line((place, "text.strong")), BLANK, width))
        for name, command in COMMANDS.items():
            if command.place == place:
                keys = line((f"{' '.join(keymap.all_shown(name)):11} ", "accent.strong"))
                lines += wrap(line(command.meaning), width, lead=keys)
        lines.append(BLANK)
    return lines
