"""The README and docs/, taken apart for the tests that try what they say."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Piece:
    """A block of code, whose kind is its language, or else a "span" of code or a "link"."""

    page: Path
    line: int
    kind: str
    text: str

    def __str__(self) -> str:
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def _parse(page: Path) -> list[Token]:
    tokens: list[Token] = MarkdownIt().enable("table").parse(page.read_text())
    return tokens


def _pieces_of(page: Path) -> Iterator[Piece]:
    line = 0
    for token in _parse(page):
        line = token.map[0] + 1 if token.map else line
        if token.type == "fence":
            yield Piece(page, line, token.info, token.content)
        elif token.type == "code_block":
            yield Piece(page, line, "sh", token.content)
        for child in token.children or []:
            if child.type == "code_inline":
                yield Piece(page, line, "span", child.content)
            elif target := child.attrGet("href") or child.attrGet("src"):
                yield Piece(page, line, "link", str(target))


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PIECES = [piece for page in PAGES for piece in _pieces_of(page)]


def pieces(*kinds: str) -> list[Piece]:
    found = [piece for piece in PIECES if piece.kind in kinds]
    assert found, f"the manual has no {kinds}"
    return found


def anchors(page: Path) -> set[str]:
    """As GitHub makes them of the headings."""
    tokens = _parse(page)
    titles = [tokens[i + 1].content for i, each in enumerate(tokens) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def scripts(*, with_torch: bool) -> dict[str, str]:
    """Each page's Python as two scripts: up to the block that imports torch, and from there on."""
    found: dict[tuple[str, bool], str] = {}
    for block in pieces("python"):
        name = block.page.name
        needs_torch = (name, True) in found or bool(re.search("import .*torch", block.text))
        found[name, needs_torch] = found.get((name, needs_torch), "") + block.text
    return {name: code for (name, needs_torch), code in found.items() if needs_torch == with_torch}
