"""Reads an HTML page: drops what is hidden, finds the main content and writes it as Markdown."""

import re
from collections import Counter
from contextlib import suppress
from urllib.parse import urljoin

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from perplexity_agent.core.errors import TooLarge
from perplexity_agent.web.extraction import markdown
from perplexity_agent.web.extraction.content import main_content
from perplexity_agent.web.extraction.hidden import remove_hidden
from perplexity_agent.web.page import Document, Redirect

_NEXT_TO_NOTHING = 200
_NEVER_TEXT = "script, template, svg, canvas, iframe, object, video, audio, noembed, noframes, datalist, rp"
_DESCRIPTIONS = ("alt", "title", "aria-label", "content")
_REFRESH = re.compile(r"\s*[0-5](?:\.\d*)?\s*[;,]\s*url\s*=[\s'\"]*([^'\"]+)", re.IGNORECASE)
_HARMLESS_TAGS = 12_000
_FLATTEN_BELOW = 500
_REFUSE_BELOW = 5000
_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*+)([^<>]*+)>")
# Elements that have no end tag, or may leave it out.
_SELF_ENDING = frozenset(
    "a area base br col colgroup dd dt embed hr img input li link meta option p param source tbody td "  # noqa: SIM905
    "tfoot th thead tr track wbr".split()
)
_RAW_TEXT = ("script", "style")
_WRAPPERS = ("div", "span", "section", "article", "blockquote", "center", "font", "b", "i", "ul", "table")
_MAY_HIDE = re.compile(r"hidden|style", re.IGNORECASE)


def read(source: str, url: str) -> Document | Redirect:
    tree = _parse(source)
    base_url = _base_url(tree, url)
    title = _first_text(tree, "title:not(svg title)") or _first_text(tree, "meta[property='og:title']")
    scripted = tree.css_first("script:not([type*=json]), noscript") is not None
    _remove(tree, "script")
    unseen = _all_text(tree)
    hidden_chars = _strip(tree)
    title = title or _first_text(tree, "h1")
    visible_chars = len(tree.body.text(strip=True)) if tree.body else 0

    refresh = tree.css_first("meta[http-equiv=refresh i]")
    if refresh and visible_chars < _NEXT_TO_NOTHING and (to := _REFRESH.match(refresh.attrs.sget("content"))):
        return Redirect(to[1])
    text = markdown.render(main_content(tree, url, source), base_url) if tree.body else ""
    warnings = []
    if visible_chars < _NEXT_TO_NOTHING and hidden_chars > visible_chars:
        warnings.append(
            "Most of the page's text is hidden from readers and was removed, leaving very little."
        )
    if visible_chars < _NEXT_TO_NOTHING and (scripted or "enable javascript" in text.lower()):
        warnings.append("The page has very little text and probably needs JavaScript, which is not run.")
    return Document(text, title, unseen, warnings)


def convert(fragment: str, url: str) -> str:
    """All that is visible in a piece of HTML."""
    tree = _parse(fragment)
    _strip(tree)
    return markdown.render(tree.body, url) if tree.body else ""


def _parse(source: str) -> LexborHTMLParser:
    return LexborHTMLParser(flatten(source), options=LexborDocumentOptions.WO_EVENTS)


def _strip(tree: LexborHTMLParser) -> int:
    """Remove all that is not text for a reader, and return how many characters of it were hidden."""
    _remove(tree, _NEVER_TEXT)
    hidden_chars = remove_hidden(tree)
    _remove(tree, "style, body title")
    # A browser does not show `<noscript>`, but some applications put their only readable copy there.
    fallback = sum(len(node.text(strip=True)) for node in tree.css("body noscript:not(noscript noscript)"))
    shown = len(tree.body.text(strip=True)) - fallback if tree.body and fallback else 0
    if shown > 5 * _NEXT_TO_NOTHING or fallback < max(2 * shown, _NEXT_TO_NOTHING):
        _remove(tree, "noscript")
    tree.unwrap_tags(["noscript"])
    return hidden_chars


def _remove(tree: LexborHTMLParser, selector: str) -> None:
    for node in tree.css(selector):
        node.decompose(recursive=False)


def _all_text(tree: LexborHTMLParser) -> str:
    """The text of a page with its hidden parts, comments and descriptions, for the injection scan."""
    parts = [node.attrs.sget(name) for name in _DESCRIPTIONS for node in tree.css(f"[{name}]")]
    parts += [node.html or "" for node in tree.css("template")]
    nodes = tree.root.parent.traverse(include_text=True) if tree.root and tree.root.parent else ()
    parts += [node.comment_content or "" for node in nodes if node.is_comment_node]
    return "\n".join([tree.root.text(separator=" ") if tree.root else "", *parts])


def _base_url(tree: LexborHTMLParser, url: str) -> str:
    if base := tree.css_first("base[href]"):
        with suppress(ValueError):
            return urljoin(url, base.attrs.sget("href").strip())
    return url


def _first_text(tree: LexborHTMLParser, selector: str) -> str:
    node = tree.css_first(selector)
    return (node.attrs.sget("content") or node.text()).strip() if node else ""


def flatten(source: str) -> str:
    """Unwrap very deep elements, because the parser's time grows with the square of the depth."""
    if source.count("<") < _HARMLESS_TAGS:
        return source
    styled = "<style" in source.lower()
    stack: list[tuple[str, bool]] = []  # Each open element, and whether it was kept.
    opened: Counter[str] = Counter()
    depth = 0
    raw_text = ""

    def visit(tag: re.Match[str]) -> str:
        nonlocal depth, raw_text
        name = tag[2].lower()
        if raw_text or name in _RAW_TEXT:
            if name == (raw_text or name):
                raw_text = "" if tag[1] else name
            return tag[0]
        is_empty = name in _SELF_ENDING or (tag[3].endswith("/") and name not in _WRAPPERS)
        if is_empty or (tag[1] and not opened[name]):
            return tag[0]
        if tag[1]:
            closed = ""
            while closed != name:
                closed, kept = stack.pop()
                opened[closed] -= 1
                depth -= kept
        else:
            may_hide = tag[3].strip(" /") and (styled or _MAY_HIDE.search(tag[3]))
            kept = depth < _FLATTEN_BELOW or name not in _WRAPPERS or bool(may_hide)
            stack.append((name, kept))
            opened[name] += 1
            depth += kept
        if depth > _REFUSE_BELOW:
            raise TooLarge(f"The page nests elements over {_REFUSE_BELOW:,} deep. Try another source.")
        return tag[0] if kept else " "

    return _TAG.sub(visit, source)
