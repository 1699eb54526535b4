"""The manual points only at pages, headings and source files that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def found(pattern, page):
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in found(r"^#+ (.*)$", page)}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_resolves():
    links = [(page, link) for page in PAGES for link in found(r"\]\((?!https?:)([^)]+)\)", page)]
    assert links
    assert [(page.name, link) for page, link in links if not resolves(page, link)] == []


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_every_source_file_named_exists(page):
    paths = [path for path in found(r"`(\w+/[\w/]+\.py)`", ROOT / page) if "acme" not in path]
    bases = (ROOT, ROOT / "server" / "signoff_server")
    assert paths
    assert [path for path in paths if not any((base / path).exists() for base in bases)] == []
