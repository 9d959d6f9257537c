"""Notices a figure that a claim takes from the wrong row or column of a Markdown table."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from perplexity_agent.evidence.overlap import Overlap, Place
from perplexity_agent.evidence.statement import Statement, Token, read

_MOST_ROWS = 200

_Table = list[list[Statement]]


def misplaced(overlap: Overlap) -> Iterator[tuple[Token, str]]:
    """Each amount that only a table has, and not in the row and column that the claim names."""
    for token in overlap.tokens.values():
        if not (token.figure and token.figure.kind == "amount"):
            continue
        places = overlap.ranked({token.term})
        if places and all(_is_row(overlap.quote(place).quote) for place in places):
            best = next(place for place in overlap.ranked(overlap.tokens) if place in places)
            if rival := _rival(token, _table(overlap, best), overlap.claim):
                yield token, f"the source's table says {rival.text}, the claim {token.text}"


def _rival(token: Token, table: _Table, claim: Statement) -> Token | None:
    header, *rows = table
    terms = {each.term for each in claim}

    def is_named(label: Statement) -> bool:
        return bool(label) and all(word.term in terms for word in label)

    def figures(among: Sequence[list[Statement]], columns: Sequence[int]) -> list[Token]:
        cells = (row[at] for row in among for at in columns if at < len(row))
        return [each for cell in cells for each in cell if _is_comparable(token, each)]

    named_rows = [row for row in rows if is_named(row[0])] or rows
    named_columns = [at for at, label in enumerate(header) if at and is_named(label)]
    meant = figures(named_rows, named_columns) or figures(named_rows, range(len(header)))
    labels = [each for label in (*header, *(row[0] for row in rows)) for each in label]
    return meant[0] if meant and not any(map(token.stated_by, [*meant, *labels])) else None


def _is_comparable(mine: Token, theirs: Token) -> bool:
    return bool(
        mine.figure and theirs.figure and (mine.stated_by(theirs) or mine.figure.rivals(theirs.figure))
    )


def _table(overlap: Overlap, place: Place) -> _Table:
    """The cells of the table that has a row at this place."""
    page = overlap.pages[place.source]
    above = list(takewhile(_is_row, reversed(page.passages[: place.passage])))[::-1]
    below = list(takewhile(_is_row, page.passages[place.passage : place.passage + _MOST_ROWS]))
    rows = [*above[:1], *above[1:][-_MOST_ROWS:], *below]
    return [[read(cell, decimal_comma=page.decimal_comma) for cell in row[1:].split("|")] for row in rows]


def _is_row(passage: str) -> bool:
    return passage.startswith("|")
