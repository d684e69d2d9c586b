"""Every relative link in the manual leads to a file, and to a heading in it."""

import re
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt  # rich brings it.

from tests.support.shown import REPOSITORY

PAGES = sorted(
    path
    for pattern in ("README.md", "CHANGELOG.md", "docs/**/*.md", "config/**/README.md")
    for path in REPOSITORY.glob(pattern)
    if "node_modules" not in path.parts
)


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links_of(page):
    inline = (child for token in tokens_of(page) for child in token.children or ())
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in inline)
    return [target for target in targets if target and not re.match(r"\w+:", target)]


def anchors_of(page):
    """As GitHub makes them."""
    tokens, anchors = tokens_of(page), []
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            anchors.append(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-"))
    return {
        f"{anchor}-{earlier}" if (earlier := anchors[:at].count(anchor)) else anchor
        for at, anchor in enumerate(anchors)
    }


def broken_links(page):
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(REPOSITORY)))
def test_every_link_resolves(page):
    assert list(broken_links(page)) == []


def test_the_index_leads_to_every_page():
    docs = REPOSITORY / "docs"
    pages = {str(path.relative_to(docs)) for path in docs.rglob("*.md")} - {"README.md"}
    assert pages - set(links_of(docs / "README.md")) == set()


def test_a_missing_file_picture_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# The `[x]` key\n# Twice\n# Twice\n```\n# Code\n[no link](b.md)\n```\n"
        "[1](#the-x-key) [2](a.md#twice-1) [3](https://example.invalid) [4](b.md) [5](#code)\n\n"
        "| ![6](c.png) |\n| --- |\n"
    )
    assert list(broken_links(page)) == ["b.md", "#code", "c.png"]
