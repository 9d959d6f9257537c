"""An RSS or Atom feed as a Markdown section per entry."""

from html import escape

from lxml import etree

from perplexity_agent.web.extraction import html
from perplexity_agent.web.extraction.document import Document


def read(source: str, url: str) -> Document | None:
    """None if the XML is not a feed. Entities are never expanded and nothing is loaded."""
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
