"""Notices a figure that a claim takes from the wrong row or column of a Markdown table."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from perplexity_agent.claims.overlap import Overlap, Place
from perplexity_agent.claims.statement import Statement, Token, read

_MOST_ROWS = 100

_Table = list[list[Statement]]


def misplaced(overlap: Overlap) -> Iterator[tuple[Token, str]]:
    """Each amount that only a table has, and not in the row and column that the claim names."""
    cells = cache(partial(_cells, overlap))
    for token in overlap.tokens.values():
        if not (token.figure and token.figure.kind == "amount"):
            continue
        places = [place for place, terms in overlap.held.items() if token.term in terms]
        if places and all(_is_row(overlap.pages[source].passage(at)) for source, at in places):
            best = max(places, key=lambda place: len(overlap.held[place]))
            if rival := _rival(token, list(map(cells, _rows(overlap, best))), overlap.claim):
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


def _rows(overlap: Overlap, place: Place) -> list[Place]:
    """The header of the table that has a row at this place, and the rows around that one."""
    passages = overlap.pages[place.source].passages
    first = last = max(place.passage, 0)
    while first and _is_row(passages[first - 1]):
        first -= 1
    while last + 1 < min(len(passages), place.passage + _MOST_ROWS) and _is_row(passages[last + 1]):
        last += 1
    rows = range(max(first + 1, place.passage - _MOST_ROWS), last + 1)
    return [Place(place.source, at) for at in (first, *rows)]


def _cells(overlap: Overlap, row: Place) -> list[Statement]:
    decimal_comma = overlap.pages[row.source].decimal_comma
    return [read(cell, decimal_comma=decimal_comma) for cell in overlap.quote(row).quote[1:].split("|")]


def _is_row(passage: str) -> bool:
    return passage.startswith("|")
