"""Finds the sentences of a Markdown or plain-text document that cite a web page."""

import html
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from perplexity_agent.claims.source_lists import SourceLists
from perplexity_agent.core.text import sentences
from perplexity_agent.core.text.urls import find_urls

# While a paragraph is made plain, a citation is its URL between two control characters.
# The words of a link stand between two of a third.
_OPEN, _CLOSE, _LABEL = "\x02", "\x03", "\x04"
_CITATION = rf"{_OPEN}[^{_CLOSE}]*+{_CLOSE}"
_CITATIONS = re.compile(rf" ?((?:{_CITATION}(?:[,; ]{{1,2}}(?={_OPEN}))?)++)")
_LEAD_IN = r"(?i:(?:sources?|see(?: also)?|via|from|ref|cf|more|read more)\b[.:]? ?)"
_ASIDE = re.compile(rf" ?[(\[（]{_LEAD_IN}?(?:[^()\[\]{_OPEN}]{{0,100}}+{_CITATION}){{1,20}}+\.?[)\]）]")
_MARKER = re.compile(
    r"[\[【](?:web:|\^)?(\d{1,3}(?: ?[,;–-] ?\d{1,3}){0,20})[\]】]|(?<=[.,])([¹²³⁴⁵⁶⁷⁸⁹⁰]{1,3})"
)
_NUMBERED_LINK = re.compile(r"(?<!\w)\[([^\W\d][^\[\]]{0,200}+)\](?=\[\d{1,3}\])")
_SUPERSCRIPTS = str.maketrans("¹²³⁴⁵⁶⁷⁸⁹⁰", "1234567890")
_BARE_LABEL = re.compile(r"(?i)\W*+(?:\d{1,3}|source(?: \d{1,3})?|link|ref|https?://\S++)?\W*+")
_ONLY_LEAD_IN = re.compile(rf"\W*+(?:{_LEAD_IN}\W*+|(?i:sources?):.*+)?")
_DEFINITION = re.compile(r" {0,3}\[(?!\d++\])[^\]]++\]:")
_LINK_DEFINITION = re.compile(r" {0,3}\[(?!\^|\d++\])[^\]]++\]:\s*+<?https?://\S++(?:\s++[\"'(].*+)?\s*+$")
_HREF = re.compile(r"""<a\s[^>]{0,500}?href=["']([^"']*+)""", re.IGNORECASE)
_LOOSE_SPACE = re.compile(r" (?=[.,;:!?](?: |$))")
_LONGEST_RANGE = 20


@dataclass(frozen=True)
class CitedSentence:
    """`line` counts from 1. `text` has no markup and no markers."""

    line: int
    text: str
    urls: tuple[str, ...]


@dataclass
class _Sentence:
    line: int
    text: str
    urls: list[str] = field(default_factory=list)


def cited_sentences(markdown: str) -> list[CitedSentence]:
    """Each sentence with a link, footnote, bare URL or `[n]`, apart from code and lists of sources."""
    lines = _lines(markdown)
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("html_block")
    parser.use(front_matter_plugin).use(footnote_plugin, inline=False, move_to_end=False)
    tokens = parser.parse("\n".join(lines))
    code = {at for token in tokens if token.type == "fence" and token.map for at in range(*token.map)}
    lists = SourceLists(lines, code)
    # The lists go, lest "[1]: …" make one link of "[1][2]". Named definitions must stay.
    kept = (
        "" if at in lists.lines and not _DEFINITION.match(line) else line for at, line in enumerate(lines)
    )
    reader = _Reader(lists, _footnotes(tokens))
    found: list[_Sentence] = []
    for block in _blocks(parser.parse("\n".join(kept))):
        reader.read(block, found)
    return [CitedSentence(s.line, s.text, tuple(dict.fromkeys(s.urls))) for s in found if s.urls]


def _lines(markdown: str) -> list[str]:
    """Link definitions move to the end, where they work even if their writer left no blank line above."""
    lines = re.split(r"\r\n?|\n", re.sub("[\x02-\x04]", "", markdown.lstrip("\ufeff")))
    links = {at: line for at, line in enumerate(lines) if _LINK_DEFINITION.match(line)}
    return [*("" if at in links else line for at, line in enumerate(lines)), "", *links.values()]


def _footnotes(tokens: Sequence[Token]) -> dict[str, list[str]]:
    urls: defaultdict[str, list[str]] = defaultdict(list)
    label = None
    for token in tokens:
        if token.type.startswith("footnote_reference"):
            label = token.meta.get("label")
        for child in token.children or () if label else ():
            urls[str(label)] += find_urls(_href(child) or child.content)
    return urls


def _href(token: Token) -> str:
    if token.type == "html_inline" and (anchor := _HREF.match(token.content)):
        return html.unescape(anchor[1])
    return str(token.attrs["href"]) if token.type == "link_open" else ""


def _blocks(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """The inline tokens of each paragraph, heading or table row outside the footnotes."""
    block: list[Token] = []
    in_footnote = False
    for token in tokens:
        if token.type.startswith("footnote_reference"):
            in_footnote = token.nesting > 0
        elif token.type == "inline" and not in_footnote:
            block.append(token)
        elif block and token.type in ("paragraph_close", "heading_close", "tr_close"):
            yield block
            block = []


class _Reader:
    def __init__(self, lists: SourceLists, footnotes: dict[str, list[str]]) -> None:
        self._lists = lists
        self._footnotes = footnotes

    def read(self, block: Sequence[Token], found: list[_Sentence]) -> None:
        """Add a block's sentences to `found`. A citation that stands alone goes to the sentence before it."""
        line = block[0].map[0] if block[0].map else 0
        cells = [self._marked(cell.children or [], line) for cell in block]
        text, citations = _take_citations(" | ".join(cells))
        if len(block) > 1:
            spans = [(0, len(text))]
        else:
            ends = {offset for offset, _ in citations}
            spans = sentences.split(re.sub("\n", lambda at: "\n" if at.start() in ends else " ", text))
        starts = [start for start, _ in spans] or [0]
        urls: defaultdict[int, list[str]] = defaultdict(list)
        for offset, url in citations:
            urls[max(bisect_left(starts, offset) - 1, 0)].append(url)
        position = 0
        for number, (start, end) in enumerate(spans or [(0, 0)]):
            line, position = line + text.count("\n", position, start), start
            plain = _LOOSE_SPACE.sub("", " ".join(text[start:end].replace(_LABEL, "").split())).strip("| :")
            if not _ONLY_LEAD_IN.fullmatch(plain) and not _is_only_a_link(text[start:end]):
                found.append(_Sentence(line + 1, plain, urls[number]))
            elif found and (number or block[0].level == 1):
                found[-1].urls += urls[number]

    def _marked(self, tokens: Sequence[Token], line: int) -> str:
        """The plain text, with every kind of citation in one form."""
        parts: list[str] = []
        href, label_start = "", 0
        for token in tokens:
            if _href(token):
                href, label_start = _href(token), len(parts)
            elif href and (token.type == "link_close" or token.content.lower() == "</a>"):
                parts[label_start:] = [_link("".join(parts[label_start:]), href)]
                href = ""
            elif token.type == "footnote_ref":
                parts.append(_cite(self._footnotes.get(token.meta["label"], [])))
            elif token.type == "text" and not href:
                parts.append(self._with_citations(token.content, line))
            elif token.type in ("text", "code_inline"):
                parts.append(token.content)
            elif token.type in ("softbreak", "hardbreak"):
                parts.append("\n")
            elif token.content.lower().startswith("<br"):
                parts.append(" ")
        return "".join(parts)

    def _with_citations(self, text: str, line: int) -> str:
        def marker(match: re.Match[str]) -> str:
            urls = (self._lists.url(n, line) for n in _numbers(match[1] or match[2].translate(_SUPERSCRIPTS)))
            return _cite([url for url in urls if url])

        parts, position = [], 0
        for url in find_urls(text):
            start = text.index(url, position)
            parts += [text[position:start], _cite([url])]
            position = start + len(url)
        return _MARKER.sub(marker, _NUMBERED_LINK.sub(r"\1", "".join(parts) + text[position:]))


def _cite(urls: Sequence[str]) -> str:
    return _OPEN + " ".join(urls) + _CLOSE


def _link(label: str, href: str) -> str:
    if not href.lower().startswith(("http://", "https://")):
        return label
    return _cite([href]) if _BARE_LABEL.fullmatch(label) else _LABEL + label + _LABEL + _cite([href])


def _is_only_a_link(sentence: str) -> bool:
    """Whether all the words are a link's label, and no full stop makes them a claim."""
    outside = "".join(sentence.split(_LABEL)[::2])
    ends = sentence.rstrip(_LABEL).endswith((".", "。"))
    return _LABEL in sentence and _ONLY_LEAD_IN.fullmatch(outside) is not None and not ends


def _numbers(marker: str) -> Iterator[int]:
    for part in re.split("[,;]", marker):
        bounds = [int(bound) for bound in re.split("[–-]", part)]
        yield from range(bounds[0], min(bounds[-1], bounds[0] + _LONGEST_RANGE) + 1)


def _take_citations(marked: str) -> tuple[str, list[tuple[int, str]]]:
    """The text without its citations, and each URL with the offset at which it stood."""
    marked = _ASIDE.sub(_without_label, marked)
    parts = _CITATIONS.split(marked)
    citations, offset = [], 0
    for text, group in zip(parts[::2], parts[1::2], strict=False):
        offset += len(text)
        citations += [(offset, url) for cited in re.findall(_CITATION, group) for url in cited[1:-1].split()]
    return "".join(parts[::2]), citations


def _without_label(aside: re.Match[str]) -> str:
    """Of "(Source: [Reuters](…))" only the citation stays. Any other remark in brackets stays whole."""
    words = "".join(re.sub(_CITATION, "", aside[0]).split(_LABEL)[::2])
    if not _ONLY_LEAD_IN.fullmatch(words.replace("\n", " ")):
        return aside[0]
    return "".join(re.findall(_CITATION, aside[0])) + "\n" * aside[0].count("\n")
