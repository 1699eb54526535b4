"""console.toml, which the operator writes, and the small file beside it, which the console writes."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from signoff_console.tui.keys import Keymap
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.files import write_private
from signoff_shared.model import View
from signoff_shared.typed import Typed, read_toml


class Settings(Typed):
    theme: Literal["dark", "light"] = "dark"
    idle_lock_s: Annotated[int, Field(ge=10, le=86_400)] = 900
    bell: bool = True
    keys: dict[str, str | list[str]] = {}

    @model_validator(mode="after")
    def _keys_make_sense(self) -> Self:
        Keymap(self.keys)
        return self

    @classmethod
    def load(cls, path: Path) -> "Settings":
        try:
            return cls.model_validate(read_toml(path))
        except FileNotFoundError:
            return cls()
        except ValidationError as error:
            cause = explain_invalid(error.errors(), cls).replace("..", ".").replace("?.", "?")
        except OSError as error:
            cause = f"{error.strerror}."
        except ValueError as error:
            cause = str(error)
        hint = "Correct it, or delete the file to use the defaults."
        raise Refusal(Code.BAD_SETUP, f"{path}: {cause}", hint=hint)


class Bookmark(View):
    """The last journal entry that this console saw."""

    server_id: str = ""
    seq: int = 0

    @classmethod
    def load(cls, path: Path) -> "Bookmark":
        try:
            return cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            return cls()

    def save(self, path: Path) -> None:
        with suppress(OSError):  # a full disk is when the console is needed most
            write_private(path, self.model_dump_json())
