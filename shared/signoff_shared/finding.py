"""One line of what `signoff doctor` reports."""

from typing import Literal, Self

from signoff_shared.model import View


class Finding(View):
    check: str  # "key", "clock", "balance", "region"
    verdict: Literal["ok", "warning", "failed"]
    detail: str  # it may quote the venue
    fix: str | None = None

    @classmethod
    def ok(cls, check: str, detail: str) -> Self:
        return cls(check=check, verdict="ok", detail=detail)

    @classmethod
    def warning(cls, check: str, detail: str, fix: str | None) -> Self:
        return cls(check=check, verdict="warning", detail=detail, fix=fix)

    @classmethod
    def failed(cls, check: str, detail: str, fix: str | None) -> Self:
        return cls(check=check, verdict="failed", detail=detail, fix=fix)
