"""The venues that packages register under the `signoff.venues` entry point. Only one in use is imported."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import invalidate_caches
from importlib.metadata import EntryPoint, entry_points

from signoff_server.venues.settings import VenueSettings
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.text import clip

GROUP = "signoff.venues"


class BrokenPackage(Refusal):
    """The venue's package is at fault, and no setting can mend that."""


def venue_names() -> list[str]:
    """Looked up anew, since a package may be installed while the server runs."""
    _claims.cache_clear()
    invalidate_caches()
    return sorted(_claims())


def is_installed(venue: str) -> bool:
    return venue in _claims() or venue in venue_names()


def is_own(venue: str) -> bool:
    return outside_package(venue) is None


def outside_package(venue: str) -> str | None:
    """The name and version of the package that a venue comes from, unless that is Signoff."""
    return next((_package(each) for each in _claims()[venue] if not _is_own(each)), None)


def settings_class(venue: str) -> type[VenueSettings]:
    """A name that two packages claim is given to neither, since the account's keys would go with it."""
    entry, *rivals = _claims()[venue]
    if rivals:
        packages = " and ".join(sorted(map(_package, [entry, *rivals])))
        cause = f"The venue {venue} is registered by {packages}, so Signoff loads none of them."
        hint = "Remove the one that should not have it, with `pip uninstall`, and start Signoff again."
        raise BrokenPackage(Code.BAD_SETUP, cause, hint=hint)
    with running_code_of(venue):
        model = entry.load()
    if not (isinstance(model, type) and issubclass(model, VenueSettings)):
        raise broken(venue, f"{entry.value} is not a subclass of VenueSettings")
    return model


@contextmanager
def running_code_of(venue: str, *, but: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Whatever else is raised becomes a refusal. An error's own words are left out: they may hold a key."""
    try:
        yield
    except but:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ImportError | SyntaxError):
            raise broken(venue, clip(str(error), 200)) from error
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise broken(venue, f"{type(error).__name__} at {place.filename}:{place.lineno}") from error


def broken(venue: str, why: str) -> BrokenPackage:
    package = _package(_claims()[venue][0])
    cause = f"The venue {venue}, from the package {package}, cannot be loaded: {why}."
    return BrokenPackage(Code.BAD_SETUP, cause, hint="Upgrade or reinstall it, and start Signoff again.")


@cache
def _claims() -> dict[str, list[EntryPoint]]:
    entries = entry_points(group=GROUP)
    if not any(map(_is_own, entries)):  # then another package could take one of our names unopposed
        cause = "Signoff's own venues are not registered, since its install is older than its code."
        raise Refusal(Code.BAD_SETUP, cause, hint="Run `pip install --editable .` or `make` in the checkout.")
    claims: dict[str, list[EntryPoint]] = {}
    for entry in entries:
        claims.setdefault(entry.name.lower(), []).append(entry)
    return claims


def _is_own(entry: EntryPoint) -> bool:
    return entry.dist is not None and entry.dist.name == "signoff"


def _package(entry: EntryPoint) -> str:
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module
