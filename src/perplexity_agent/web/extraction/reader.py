"""Hands a body to the reader of its format, then scans and cleans the result."""

import gc
import re
from html import escape

from lxml import etree
from w3lib.encoding import html_to_unicode

from perplexity_agent.core.text import injection
from perplexity_agent.core.text.clean import clean, shorten
from perplexity_agent.web import media
from perplexity_agent.web.extraction import html, pdf
from perplexity_agent.web.page import Document, Download, Page, Redirect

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
    if text.count("\ufffd") * 50 > len(text):
        warnings.append("Some text is garbled (\ufffd), because it is not in the encoding that it declares.")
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
    _, text = html_to_unicode(f"{kind}; charset={download.charset or ''}", download.body, url=download.url)
    if kind in media.HTML:
        return html.read(text, download.url)
    if kind.endswith("xml") and (feed := _feed(text, download.url)):
        return feed
    if kind.endswith("json") and "\\" in text:
        return Document(text, unseen=_JSON_ESCAPE.sub(lambda code: chr(int(code[1] or "20", 16)), text))
    heading = _FIRST_HEADING.search(text[:2000]) if kind.endswith("markdown") else None
    return Document(text, heading[1] if heading else "")


def _feed(source: str, url: str) -> Document | None:
    """An RSS or Atom feed as a section per entry, or None for other XML. Entities are never expanded."""
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, no_network=True, recover=True)
    try:
        root = etree.fromstring(source.strip().encode(), parser)
    except etree.XMLSyntaxError:
        return None
    if root is None or root.tag.rpartition("}")[2] not in ("rss", "feed", "RDF"):
        return None
    entries = [_entry(entry, url) for entry in root.iter("{*}item", "{*}entry")]
    if not entries:
        return None
    title = root.findtext("{*}title") or root.findtext("{*}channel/{*}title") or ""
    return Document("\n\n".join(entries), title, unseen=source)


def _entry(entry: etree._Element, url: str) -> str:
    links = (link for link in entry.iterfind("{*}link") if link.get("rel", "alternate") == "alternate")
    address = next((link.get("href") or link.text or "" for link in links), "")
    title = escape(_first(entry, "title") or "Untitled")
    date = escape(_first(entry, "pubDate", "published", "updated", "date"))
    body = _first(entry, "encoded", "content", "description", "summary")
    return html.convert(f'<h2><a href="{escape(address)}">{title}</a></h2><p>{date}</p>{body}', url)


def _first(entry: etree._Element, *names: str) -> str:
    for name in names:
        for element in entry.iterfind("{*}" + name):
            children = (etree.tostring(child, encoding="unicode") for child in element)
            if text := ((element.text or "") + "".join(children)).strip():
                return text
    return ""
