"""Chooses what the writer reads of each source, within the prompt's budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perplexity_agent.core.text.passages import pieces, scores
from perplexity_agent.core.text.words import terms

_PASSAGE_CHARS = 600
_GAP = "\n…\n"
_TELLING_CHARS = 80  # Two sources may well share a shorter line without either being a copy.


@dataclass(frozen=True)
class _Passage:
    source: int
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start + len(_GAP)


class _Said:
    """Remembers which text was the first to say each thing."""

    def __init__(self) -> None:
        self._first: dict[str, int] = {}

    def elsewhere(self, words: str, source: int) -> bool:
        if len(words) < _TELLING_CHARS or words.startswith("|"):  # A table needs its header.
            return False
        return self._first.setdefault(" ".join(words.casefold().split()), source) != source


def choose(texts: Sequence[str], queries: Sequence[str], budget: int) -> list[str]:
    """An excerpt of each text, given the texts in order of rank and the queries that found each.

    A paragraph that an earlier text has is left out, so a copy gets an empty excerpt. If the rest is over
    the budget, so are repeated sentences; then each text gets its best passage, and the best passages of
    all get the room that is left.
    """
    said = _Said()
    texts = [_without_repeats(text, source, said) for source, text in enumerate(texts)]
    if sum(map(len, texts)) <= budget:
        return texts
    passages, wanted = list(_passages(texts)), [set(terms(query)) for query in queries]
    matches = [
        wanted[each.source].intersection(terms(texts[each.source][each.start : each.end]))
        for each in passages
    ]
    passages = _within(passages, scores(matches), budget)
    excerpts, ends = [""] * len(texts), [0] * len(texts)
    for each in passages:
        skipped = texts[each.source][ends[each.source] : each.start]
        joint = _GAP if skipped.strip() else skipped
        excerpts[each.source] += (joint if ends[each.source] else "") + texts[each.source][
            each.start : each.end
        ]
        ends[each.source] = each.end
    return excerpts


def _without_repeats(text: str, source: int, said: _Said) -> str:
    lines = [None if said.elsewhere(line, source) else line for line in text.split("\n")]
    return "\n".join("…" if line is None else line for line in lines) if any(lines) else ""


def _passages(texts: Sequence[str]) -> Iterator[_Passage]:
    """The texts in runs of a few sentences, less the sentences that an earlier text has too."""
    said = _Said()
    for source, text in enumerate(texts):
        passage = None
        for start, end in pieces(text):
            if said.elsewhere(text[start:end], source):
                continue
            if passage and end - passage.start <= _PASSAGE_CHARS and not text[passage.end : start].strip():
                passage = _Passage(source, passage.start, end)
                continue
            if passage:
                yield passage
            passage = _Passage(source, start, end)
        if passage:
            yield passage


def _within(passages: list[_Passage], matched: list[float], budget: int) -> list[_Passage]:
    # The search engine's order counts too: it understands more of a question than its words.
    worth = {each: (score + 1) / (each.source + 10) for each, score in zip(passages, matched, strict=True)}
    ranked = sorted(passages, key=lambda each: -worth[each])
    best_of_each = {each.source: each for each in reversed(ranked)}
    chosen = set()
    for each in dict.fromkeys([*(best_of_each[source] for source in sorted(best_of_each)), *ranked]):
        if each.size <= budget:
            chosen.add(each)
            budget -= each.size
    return [each for each in passages if each in chosen]
