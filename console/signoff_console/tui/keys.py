"""Every command and its keys. One table feeds the keyboard, the key bar, the palette and the help."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from textual.events import Key
from textual.keys import Keys

from signoff_shared.text import did_you_mean

ANYWHERE, MOVING = "Anywhere", "Moving"
QUIT_KEYS = ("ctrl+c", "ctrl+q")  # not remappable, so that there is always a way out

_NAMED_KEYS = {key.value for key in Keys if not key.value.startswith("<")} | {"space"}
_SHOWN_AS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "esc"}
# What Shift+H gives in Cyrillic, Greek, Armenian, Arabic, Persian, Hindi, Thai, Korean and Japanese.
_H_IN_OTHER_LAYOUTS = frozenset("\u0420\u0397\u0540\u0623\u0622\u092b\u0e47\u3157\uff28")


@dataclass(frozen=True)
class Command:
    place: str
    keys: tuple[str, ...]
    meaning: str
    gives_way: bool = False  # if the settings give its key to another command, it is left to the palette


COMMANDS = {
    "approve": Command("Waiting", ("a",), "Approve the selected or marked orders"),
    "reduce": Command("Waiting", ("e",), "Approve with changes: count, price, stop, note"),
    "reject": Command("Waiting", ("r",), "Reject the selected or marked orders"),
    "mark": Command("Waiting", ("space",), "Mark or unmark"),
    "mark_all": Command("Waiting", ("*",), "Mark all, or none"),
    "sort": Command("Waiting", ("s",), "Sort by time left, size or agent"),
    "cancel": Command("Orders", ("c",), "Cancel the selected order"),
    "cancel_all": Command("Orders", ("C",), "Cancel all of the agents' orders"),
    "settle": Command("Orders", ("s",), "Settle an unknown outcome by hand"),
    "again": Command("Orders", ("t",), "Take up an unsent request again", gives_way=True),
    "close": Command("Positions", ("c",), "Close the selected position", gives_way=True),
    "close_part": Command("Positions", ("e",), "Close part of it, or at a limit", gives_way=True),
    "protect": Command("Positions", ("p",), "Protect it with a stop or take-profit", gives_way=True),
    "unprotect": Command("Positions", ("u",), "Take off its stop and take-profit", gives_way=True),
    "group": Command("Positions", ("b",), "Group by account or by agent"),
    "add_agent": Command("Agents", ("n",), "Add an agent"),
    "edit": Command("Agents", ("e",), "Edit the selected limits"),
    "pause": Command("Agents", ("p",), "Pause or resume the selected one"),
    "rotate": Command("Agents", ("t",), "Replace the agent's token"),
    "revoke": Command("Agents", ("x",), "Revoke the agent"),
    "search": Command("History", ("/",), "Search the journal"),
    "filter": Command("History", ("f",), "Show another kind of entry"),
    "older": Command("History", ("]",), "Older page"),
    "newer": Command("History", ("[",), "Newer page"),
    "find": Command("Markets", ("/",), "Search the markets", gives_way=True),
    "buy": Command("Markets", ("b",), "Buy the selected market", gives_way=True),
    "sell": Command("Markets", ("s",), "Sell the selected market", gives_way=True),
    "close_held": Command("Markets", ("c",), "Close what is held in it", gives_way=True),
    "protect_held": Command("Markets", ("p",), "Protect what is held in it", gives_way=True),
    "watch": Command("Markets", ("w",), "Add to the watchlist, or take off it", gives_way=True),
    "span": Command("Markets", ("t",), "Chart a longer or shorter time", gives_way=True),
    "side": Command("Markets", ("n",), "Show the prices of NO, or of YES", gives_way=True),
    "account": Command("Markets", ("f",), "Show one account's markets, or all", gives_way=True),
    "market": Command(ANYWHERE, ("m",), "Look at the selected market, and go back", gives_way=True),
    "period": Command("Scores", ("p",), "All time, today, 7 days or 30 days", gives_way=True),
    "confirm": Command(ANYWHERE, ("y",), "Confirm, in a dialog"),
    "halt": Command(ANYWHERE, ("H",), "Halt trading"),
    "flatten": Command(ANYWHERE, ("F",), "Flatten: halt, cancel and close all", gives_way=True),
    "order": Command(ANYWHERE, ("O",), "Place an order of your own", gives_way=True),
    "resume": Command(ANYWHERE, ("R",), "Resume trading"),
    "lock": Command(ANYWHERE, ("L",), "Lock or unlock your key"),
    "theme": Command(ANYWHERE, ("T",), "Switch between dark and light"),
    "palette": Command(ANYWHERE, ("ctrl+p", ":"), "Command palette"),
    "help": Command(ANYWHERE, ("?",), "Help"),
    "quit": Command(ANYWHERE, ("q",), "Quit the console"),
    "waiting": Command(MOVING, ("1",), "Go to Waiting"),
    "orders": Command(MOVING, ("2",), "Go to Orders"),
    "positions": Command(MOVING, ("3",), "Go to Positions"),
    "agents": Command(MOVING, ("4",), "Go to Agents"),
    "history": Command(MOVING, ("5",), "Go to History"),
    "markets": Command(MOVING, ("6",), "Go to Markets", gives_way=True),
    "scores": Command(MOVING, ("7",), "Go to Scores", gives_way=True),
    "up": Command(MOVING, ("up", "k"), "Up"),
    "down": Command(MOVING, ("down", "j"), "Down"),
    "page_up": Command(MOVING, ("pageup",), "A screenful up"),
    "page_down": Command(MOVING, ("pagedown",), "A screenful down"),
    "first": Command(MOVING, ("home", "g"), "First row"),
    "last": Command(MOVING, ("end", "G"), "Last row"),
    "next_table": Command(MOVING, ("tab",), "The other table"),
    "open": Command(MOVING, ("enter",), "Read the selected row in full"),
    "back": Command(MOVING, ("escape",), "Close, or clear marks and search"),
}


@dataclass(frozen=True)
class Offer:
    """A command that makes sense on the screen as it is now."""

    command: str
    run: Callable[[], object]
    label: str = ""  # with one, it is shown in the key bar
    obstacle: str | None = None  # why it cannot be used at the moment


def key_name(event: Key) -> str:
    """As the settings spell it: the character itself, or a name such as "ctrl+p"."""
    return event.character if event.character and event.is_printable and event.key != "space" else event.key


class Keymap:
    def __init__(self, remapped: Mapping[str, str | Sequence[str]]) -> None:
        """Raises ValueError, naming the setting, for an unknown command or key and for a clash."""
        self._keys = {name: command.keys for name, command in COMMANDS.items()}
        for name, keys in remapped.items():
            if name not in COMMANDS:
                raise ValueError(f"keys.{name} is not a command.{did_you_mean(name, COMMANDS)}")
            listed = [keys] if isinstance(keys, str) else keys
            if not listed:
                raise ValueError(f"keys.{name} needs at least one key.")
            self._keys[name] = tuple(_checked(name, key) for key in listed)
        for name in (name for name in COMMANDS if COMMANDS[name].gives_way and name not in remapped):
            taken = {key for other in remapped if _can_meet(name, other) for key in self._keys[other]}
            self._keys[name] = tuple(key for key in self._keys[name] if key not in taken)
        self._refuse_clashes()

    def means(self, key: str, command: str) -> bool:
        """Only the halt key is found by its place on the keyboard: a guess must never approve."""
        if key in _H_IN_OTHER_LAYOUTS and not self._is_bound(key):
            return command == "halt" and "H" in self._keys["halt"]
        return key in self._keys[command]

    def is_from_another_layout(self, key: str) -> bool:
        return not key.isascii() and not self._is_bound(key)

    def _is_bound(self, key: str) -> bool:
        return any(key in keys for keys in self._keys.values())

    def shown(self, command: str) -> str:
        return self.all_shown(command)[0]

    def all_shown(self, command: str) -> list[str]:
        return [_SHOWN_AS.get(key, key) for key in self._keys[command] or self._keys["palette"][:1]]

    def _refuse_clashes(self) -> None:
        for one, other in combinations(COMMANDS, 2):
            if _can_meet(one, other) and (shared := set(self._keys[one]) & set(self._keys[other])):
                raise ValueError(f"keys.{one} and keys.{other} are both {min(shared)!r}.")
        if any(key.isdigit() or key in (".", ",", "backspace") for key in self._keys["confirm"]):
            raise ValueError("keys.confirm cannot be a key that a count is typed with.")


def _can_meet(one: str, other: str) -> bool:
    places = {COMMANDS[one].place, COMMANDS[other].place}
    return len(places) == 1 or bool(places & {ANYWHERE, MOVING})


def _checked(command: str, typed: str) -> str:
    key = typed if len(typed) == 1 else typed.strip().lower()
    key = {" ": "space", "esc": "escape", "return": "enter"}.get(key, key)
    if key in QUIT_KEYS:
        raise ValueError(f"keys.{command}: {key} always quits.")
    if key not in _NAMED_KEYS and not (len(key) == 1 and key.isprintable()):
        raise ValueError(f"keys.{command}: {typed!r} is not a key.{did_you_mean(key, _NAMED_KEYS)}")
    return key
