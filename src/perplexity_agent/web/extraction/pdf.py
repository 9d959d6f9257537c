"""The text of a PDF, page by page."""

import time
from contextlib import closing

import pypdfium2
import pypdfium2.raw

from perplexity_agent.core.errors import Unsupported
from perplexity_agent.web.page import Document
from perplexity_agent.web.wire import MAX_PARSE_S

_LOCKED = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)


def read(body: bytes, seconds: float = MAX_PARSE_S * 2 / 3) -> Document:
    """After `seconds`, the pages read so far are returned with a warning."""
    try:
        pdf = pypdfium2.PdfDocument(body)
    except pypdfium2.PdfiumError as error:
        if error.err_code in _LOCKED:
            return Document("", warnings=["The PDF is encrypted and needs a password, so it was not read."])
        raise Unsupported("The PDF is damaged or incomplete, and cannot be read. Try another copy.") from None
    deadline = time.monotonic() + seconds
    pages: list[str] = []
    warnings = []
    with closing(pdf):
        title = pdf.get_metadata_value("Title")
        for index in range(len(pdf)):
            if pages and time.monotonic() > deadline:
                warnings.append(f"Only the first {index} of {len(pdf)} pages could be read in time.")
                break
            pages.append(_text(pdf, index))
    if blank := pages.count(""):
        which = "The PDF has" if blank == len(pages) else f"{blank} of the PDF's {len(pages)} pages have"
        warnings.append(f"{which} no text: probably scanned images, which are not read.")
    text = "\n\n".join(f"[Page {number}]\n\n{page}" for number, page in enumerate(pages, 1) if page)
    return Document(text, title, warnings=warnings)


def _text(pdf: pypdfium2.PdfDocument, index: int) -> str:
    try:
        with closing(pdf[index]) as page, closing(page.get_textpage()) as layer:
            text: str = layer.get_text_bounded()
    except pypdfium2.PdfiumError:
        return ""
    # PDFium marks a hyphen at the end of a line with one of these.
    return text.replace("\x02", "").replace("\ufffe", "").replace("\r\n", "\n").strip()
