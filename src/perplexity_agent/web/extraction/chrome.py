"""Removes a site's furniture, known by the tags, roles and class names that are common across the web."""

import re
from collections import Counter

from selectolax.lexbor import LexborNode

from perplexity_agent.web.extraction.markdown import BLOCKS, HEADINGS
from perplexity_agent.web.extraction.notation import labels_an_icon
from perplexity_agent.web.extraction.outline import VERBATIM, Box, plain_chars, vocabulary

_FRAME = (
    "nav, footer, select, textarea, [role=navigation], [role=contentinfo], [role=search], [role=menu], "
    "[role=menubar], [role=toolbar], [role=tooltip]"
)
_OVERLAYS = (
    "[role$=dialog], div[id*=consent i], div[class*=consent i], div[id*=gdpr i], div[class*=gdpr i], "
    "div[id*=cookie i], div[class*=cookie i]"
)
_ASKS_FOR_CONSENT = re.compile(
    r"\b(?:we|site|website|webseite) (?:uses?|verwende[nt]) cookies|cookie (?:policy|settings)"
    r"|(?:accept|allow|reject) all|necessary cookies"
)
_EXTRAS = vocabulary(
    "nav navbar navigation menu breadcrumbs? footer sidebar modal popup toolbar tooltip pagination pager toc "
    "table-of-contents skip share sharing social newsletter subscribe signup feedback related recommended "
    "trending promo ads? advert advertisement advertising sponsored signature reactions? author-bio "
    "author-box filters? facets? tags"
)
_FOR_SCREEN_READERS = vocabulary("sr-only visually-?hidden screen-reader-text")
_IN_THE_FLOW = vocabulary(
    "quote (?:foot|side)?notes? tip warning caution danger callout admonition author infobox"
)
_TITLES_A_PANEL = vocabulary("accordion tab tabs faq")
_SENTENCE_CHARS = 50
_NEVER_EXTRAS = (*HEADINGS, *VERBATIM, "tr", "td", "th", "dt", "dd")


def remove_frame(body: LexborNode) -> None:
    """Remove what is surely not content, before it can be taken for an article."""
    plain = plain_chars(body)
    for node in body.css(_FRAME):
        # A missing end tag can put a whole page inside one of these.
        if len(node.text(strip=True)) <= plain / 2 or plain_chars(node) <= plain / 2:
            node.decompose(recursive=False)
    for node in body.css(_OVERLAYS):
        text = node.text(separator=" ").lower()
        if "cookie" not in text or not _ASKS_FOR_CONSENT.search(text):
            continue
        # A policy's section on cookies has a heading too, but nothing to click.
        is_policy = node.css_first("h2, h3, h4") and not node.css_first("button, input, [role=button]")
        if not is_policy and not node.css_first("body, main, h1, article"):
            node.decompose(recursive=False)


def sections(page: Box) -> set[Box]:
    """The boxes that are part of the text whatever their names: prose that stands among other prose."""
    found = set()
    for parent in [page, *page.walk(sparing=(*VERBATIM, "p", "aside"))]:
        children = [child for child in parent.children if child.chars]
        if len(children) < 2 or parent.plain < _SENTENCE_CHARS:
            continue
        has_prose = _has_prose(parent)
        has_title = any(child.tag in HEADINGS for child in children)
        levels = Counter(heading.tag for child in children if (heading := child.heading))
        for box in children:
            if box.tag not in ("div", "section") or box.linked > box.plain / 2:
                continue
            if heading := box.heading:
                is_text = box.plain > heading.plain and (has_prose or has_title or levels[heading.tag] > 1)
            else:
                is_text = has_prose and _has_prose(box)
            if is_text and not box.node.css_first("form, input:not([type=radio]), iframe, time"):
                found.add(box)
    return found


def _has_prose(box: Box) -> bool:
    return any(child.tag == "p" and child.plain > _SENTENCE_CHARS for child in box.children)


def remove_extras(page: Box, spared: set[Box]) -> None:
    """Remove what is probably not content, unless most of the page or of its article is in it."""
    plain, chosen = page.plain, page.chosen
    for box in page.walk(sparing=VERBATIM):
        if box.plain <= plain / 2 and box.chosen <= chosen / 2 and box not in spared and _is_extra(box):
            box.remove()


def _is_extra(box: Box) -> bool:
    assert box.parent
    if box.tag in _NEVER_EXTRAS:
        return False
    if box.is_named(_FOR_SCREEN_READERS):
        return not labels_an_icon(box.node)
    if box.tag not in BLOCKS and (box.parent.tag in ("p", "td", "th", "dd", *HEADINGS) or box.is_among_words):
        return False
    if box.tag in ("button", "label"):
        is_title = box.role == "tab" or box.is_named(_TITLES_A_PANEL) or box.parent.is_named(_TITLES_A_PANEL)
        return not is_title and box.chars <= 30
    if box.tag == "aside":
        return box.role != "note" and not box.is_named(_IN_THE_FLOW)
    return box.role in ("banner", "complementary", "dialog", "alertdialog") or (
        box.is_named(_EXTRAS) and box.structured <= box.chars / 2
    )
