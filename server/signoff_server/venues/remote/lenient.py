"""Read a venue's lists row by row, so that one odd row never hides the rest."""

import logging
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Generic, TypeVar, cast, get_args

from pydantic import (
    BaseModel,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
)
from pydantic_core import CoreSchema, core_schema

from signoff_server.core.payoff import PAYOFFS
from signoff_server.venues.protocol import Refused
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.orders import MarketKind, Terms

T = TypeVar("T")

log = logging.getLogger(__name__)


def _or_none(value: object, read: ValidatorFunctionWrapHandler) -> object:
    try:
        return read(value)
    except ValidationError:
        return None


# For a field that a row can do without: a value in another form counts as none.
OrNone = Annotated[T | None, WrapValidator(_or_none)]


@dataclass(frozen=True)
class OddRow:
    row: Any  # as the venue sent it
    cause: str  # it names the field, and quotes no value


@lru_cache(maxsize=256)
def _log_once(kind: str, cause: str) -> None:
    log.warning("a venue's %s cannot be read, and is left out: %r", kind, cause)


class Rows(list[T]):
    """A list in a reply, such as `orders: Rows[Order]`. `null` is empty, and odd rows go to `odd`."""

    odd: tuple[OddRow, ...] = ()

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        [kind] = get_args(source)

        def read_row(row: object, read: ValidatorFunctionWrapHandler) -> object:
            try:
                return read(row)
            except ValidationError as error:
                odd = OddRow(row, explain_invalid(error.errors()[:1]))
                _log_once(kind.__name__, odd.cause)
                return odd

        def set_odd_aside(found: list[Any] | None) -> Rows[T]:
            rows = cls(each for each in found or () if not isinstance(each, OddRow))
            rows.odd = tuple(each for each in found or () if isinstance(each, OddRow))
            return rows

        row = core_schema.no_info_wrap_validator_function(read_row, handler.generate_schema(kind))
        whole = core_schema.nullable_schema(core_schema.list_schema(row))
        return core_schema.no_info_after_validator_function(set_odd_aside, whole)


class Listed(BaseModel, Generic[T]):
    """A reply that is one list, or a page of one."""

    rows: Rows[T]
    cursor: str | None  # of the next page


def list_of(row: type[T], key: str, cursor_key: str = "cursor") -> type[Listed[T]]:
    """The model of a reply that has its rows under `key`."""
    rows, cursor = Field(alias=key), Field(None, alias=cursor_key)
    return create_model(key, __base__=Listed, rows=(cast(Any, Rows)[row], rows), cursor=(str | None, cursor))


class OddPositions:
    """No cap can count a position whose market or size is unreadable, so no risk is added beside one."""

    def __init__(self, venue: str) -> None:
        self._venue = venue
        self.problems: list[str] = []  # for `VenueStatus.failing`

    def note(self, odd: list[OddRow]) -> None:
        """After each read of all the positions."""
        self.problems = [f"{self._venue} lists a position that cannot be read: {each.cause}" for each in odd]

    def objection(self, kind: MarketKind, terms: Terms) -> Refused | None:
        if not self.problems or PAYOFFS[kind]().is_closing(terms):
            return None
        return Refused(Code.VENUE_UNAVAILABLE, f"{self.problems[0]} Until it can, only exits are sent.")

    def check(self, kind: MarketKind, terms: Terms) -> None:
        """For `prepare`."""
        if refused := self.objection(kind, terms):
            raise Refusal(refused.code, refused.reason)
