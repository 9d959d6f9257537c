"""Hands a body to the reader of its format, then scans and cleans the result."""

import gc
import re

from perplexity_agent.core.text import injection
from perplexity_agent.core.text.clean import clean, shorten
from perplexity_agent.web import media
from perplexity_agent.web.extraction import charset, feeds, html, pdf
from perplexity_agent.web.extraction.document import Document
from perplexity_agent.web.page import Download, Page, Redirect

_MAX_TITLE_CHARS = 300
_MAX_TEXT_CHARS = 20_000_000
_FIRST_HEADING = re.compile(r"^# +(.+)", re.MULTILINE)
_JSON_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")


def read(download: Download) -> Page | Redirect:
    # A page becomes a great many live objects, which the collector would only rescan again and again.
    gc.disable()
    try:
        document = _parse(download)
    finally:
        gc.enable()
    if isinstance(document, Redirect):
        return document
    text, warnings = clean(document.text[:_MAX_TEXT_CHARS]).strip("\n"), document.warnings
    if len(document.text) > _MAX_TEXT_CHARS:
        warnings.append(f"Only the first {_MAX_TEXT_CHARS:,} characters are given.")
    if not text.strip() and not warnings:
        warnings.append("The page has no text.")
    return Page(
        url=download.url,
        final_url=download.url,
        title=shorten(clean(document.title), _MAX_TITLE_CHARS),
        content_type=download.content_type,
        text=text,
        injection_flags=tuple(
            injection.scan(injection.BREAK.join([document.title, document.text, document.unseen]))
        ),
        warnings=tuple(warnings),
    )


def _parse(download: Download) -> Document | Redirect:
    kind = download.content_type
    if kind == media.PDF:
        return pdf.read(download.body)
    text = charset.decode(download.body, download.charset, markup=kind in media.HTML or kind.endswith("xml"))
    if kind in media.HTML:
        return html.read(text, download.url)
    if kind.endswith("xml") and (feed := feeds.read(text, download.url)):
        return feed
    if kind.endswith("json") and "\\" in text:
        return Document(text, unseen=_JSON_ESCAPE.sub(lambda escape: chr(int(escape[1] or "20", 16)), text))
    heading = _FIRST_HEADING.search(text[:2000]) if kind.endswith("markdown") else None
    return Document(text, heading[1] if heading else "")
