"""Removes a site's furniture, known by the tags, roles and class names that are common across the web."""

from perplexity_agent.web.extraction.markdown import BLOCKS
from perplexity_agent.web.extraction.outline import HEADINGS, VERBATIM, Box, vocabulary

_FRAME_TAGS = ("nav", "footer", "select", "textarea")
_FRAME_ROLES = ("navigation", "contentinfo", "search", "menu", "menubar", "toolbar", "tooltip")
_DIALOG_ROLES = ("dialog", "alertdialog")
_CONSENT = vocabulary(
    "cookies?-?(?:banner|notice|bar|law|popup|modal|settings) cookiebot consent gdpr onetrust"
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
_NEVER_EXTRAS = (*HEADINGS, *VERBATIM, "tr", "td", "th", "dt", "dd")


def remove_frame(page: Box, spine: set[Box]) -> None:
    """Remove what is surely not content. `spine` holds `<main>`, the top headings and their ancestors."""
    plain = page.plain
    for box in page.walk(sparing=VERBATIM):
        if box in spine and box.plain > plain / 5:
            continue
        if box.tag in _FRAME_TAGS or box.role in _FRAME_ROLES:
            # A missing end tag can put a whole page inside one of these.
            if box.plain <= plain / 2:
                box.remove()
        elif box.plain < plain and _asks_for_consent(box):
            box.remove()


def remove_extras(page: Box) -> None:
    """Remove what is probably not content, unless most of the page or of its article is in it."""
    plain, chosen = page.plain, page.chosen
    for box in page.walk(sparing=VERBATIM):
        if box.plain <= plain / 2 and box.chosen <= chosen / 2 and _is_extra(box):
            box.remove()


def _asks_for_consent(box: Box) -> bool:
    is_overlay = box.role in _DIALOG_ROLES or (box.tag == "div" and box.is_named(_CONSENT))
    return is_overlay and "cookie" in box.node.text().lower()


def _is_extra(box: Box) -> bool:
    assert box.parent
    if box.tag in _NEVER_EXTRAS:
        return False
    if box.tag not in BLOCKS and box.parent.tag in ("p", "td", "th", "dd", *HEADINGS):
        return box.is_named(_FOR_SCREEN_READERS)
    if box.tag in ("button", "label"):
        is_title = box.role == "tab" or box.is_named(_TITLES_A_PANEL) or box.parent.is_named(_TITLES_A_PANEL)
        return not is_title and box.chars <= 30
    if box.tag == "aside":
        return box.role != "note" and not box.is_named(_IN_THE_FLOW)
    return (
        box.role in ("banner", "complementary", *_DIALOG_ROLES)
        or box.is_named(_FOR_SCREEN_READERS)
        or (box.is_named(_EXTRAS) and box.structured <= box.chars / 2)
    )
