"""Reads an HTML page: drops what is hidden, finds the main content and writes it as Markdown."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from perplexity_agent.web.extraction import markdown
from perplexity_agent.web.extraction.content import main_content
from perplexity_agent.web.extraction.document import Document
from perplexity_agent.web.extraction.hidden import remove_hidden
from perplexity_agent.web.extraction.nesting import flatten
from perplexity_agent.web.page import Redirect

_NEXT_TO_NOTHING = 200
_NEVER_TEXT = "script, template, svg, canvas, iframe, object, video, audio, noembed, noframes, datalist, rp"
_DESCRIPTIONS = ("alt", "title", "aria-label", "content")
_REFRESH = re.compile(r"\s*[0-5](?:\.\d*)?\s*[;,]\s*url\s*=[\s'\"]*([^'\"]+)", re.IGNORECASE)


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
    """Everything that a page says, to a reader or not."""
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
