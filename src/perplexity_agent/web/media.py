"""The content types that can be read, and what a body really is."""

import re

from perplexity_agent.core.errors import Unsupported
from perplexity_agent.core.text.clean import clean, shorten

SNIFF_BYTES = 1024
PDF = "application/pdf"
WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
HTML = ("text/html", "application/xhtml+xml")

_UNLABELLED = ("", "application/octet-stream", "binary/octet-stream", "application/unknown", "*/*")
_TEXT = re.compile(
    r"text/(?!event-stream)[\w.+-]{1,60}"
    r"|application/(?:(?:[\w.+-]{1,60}\+)?(?:json|xml)|(?:x-)?(?:ndjson|yaml|toml|markdown))"
)
_HTML_START = re.compile(
    rb"(?:<\?xml[^>]{0,200}>\s*)?<(?:!doctype html|!--|(?:html|head|body|meta|title|div|p|h1)[\s>])"
)
_OFFICE_ZIP = re.compile(rb"PK\x03\x04.{26}(?:word/|\[Content_Types]|_rels/|docProps/|customXml/)", re.DOTALL)
_CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32)])
_ARCHIVES_AND_IMAGES = (b"PK\x03\x04", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"\x7fELF")


def identify(label: str, head: bytes) -> str:
    """The type to read a body as, given its `Content-Type` and first bytes; or `Unsupported`."""
    declared = re.split("[;,]", label, maxsplit=1)[0].strip().lower()
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"%PDF-"):
        return PDF
    looks_like_html = bool(_HTML_START.match(start.lower()))
    if declared in (PDF, WORD):
        # A login page often stands in for the file.
        return HTML[0] if looks_like_html else declared
    if _OFFICE_ZIP.match(head) and "officedocument" not in declared:
        return WORD
    if declared not in _UNLABELLED and not _TEXT.fullmatch(declared):
        raise _unreadable(shorten(clean(declared), 80))
    # UTF-16 is full of zeros, so it would pass for binary data.
    is_utf_16 = "utf-16" in label.lower() or (head[:2] in (b"\xff\xfe", b"\xfe\xff") and head[2:4] != b"\0\0")
    if not is_utf_16 and _is_binary(head):
        raise _unreadable("binary data (or text in UTF-32, or in UTF-16 with no byte order mark)")
    if declared in _UNLABELLED:
        return HTML[0] if looks_like_html else "text/plain"
    return declared


def _is_binary(head: bytes) -> bool:
    controls = len(head) - len(head.translate(None, _CONTROLS))
    return head.startswith(_ARCHIVES_AND_IMAGES) or controls > 2 + len(head) // 25


def _unreadable(what: str) -> Unsupported:
    return Unsupported(
        f"The content is {what}, which cannot be read. "
        "Give HTML, text, Markdown, JSON, XML, a feed, a PDF or a Word file (.docx)."
    )
