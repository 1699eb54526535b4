"""The spelling that Nord's and ParlayX's tools share: camelCase names and ISO times."""

from typing import Annotated

from pydantic import ConfigDict, PlainSerializer
from pydantic.alias_generators import to_camel

from signoff_server.tools.arguments import Arguments
from signoff_server.tools.results import Result
from signoff_shared.clock import MILLISECOND_NS, utc


def _iso(at_ns: int) -> str:
    return f"{utc(at_ns):%Y-%m-%dT%H:%M:%S}.{at_ns // MILLISECOND_NS % 1000:03}Z"


Time = Annotated[int, PlainSerializer(_iso, return_type=str)]  # from nanoseconds


class CamelArguments(Arguments):
    model_config = ConfigDict(alias_generator=to_camel)


class CamelResult(Result):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)
