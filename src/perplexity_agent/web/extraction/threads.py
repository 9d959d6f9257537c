"""Tells a discussion, whose replies are its content, from an article with comments under it."""

import re
from collections import Counter

from perplexity_agent.web.extraction.outline import VERBATIM, Box, vocabulary

_THREAD_URL = re.compile(
    r"forums?[/.]|[/.](?:community|discuss|discussions?|threads?|topic|t|questions|comments|issues)[/.]"
    r"|showthread|viewtopic"
)
_THREAD_SCHEMA = re.compile(r"""["/](?:DiscussionForumPosting|QAPage)["']""")
_POST = vocabulary("post comment message answer reply")
_COMMENTS = vocabulary("comments? commentlist disqus respond")
_PROFILE = vocabulary(
    "user-?(?:title|banner|rank) extras? stats badges? rank reputation flair votes? voting actions? controls "
    "notices? announcements?"
)
_AUTHOR = vocabulary("name username author")
_LABEL_CHARS = 40


def is_thread(page: Box, url: str, source: str) -> bool:
    """Whether the address or the page's schema says so, and there are posts of one make to bear it out."""
    if not (_THREAD_URL.search(url) or _THREAD_SCHEMA.search(source)):
        return False
    makes = Counter(
        (box.tag, *box.node.attrs.sget("class").split()[:1])
        for box in page.walk(sparing=VERBATIM)
        if box.plain > _LABEL_CHARS and (box.tag == "article" or box.is_named(_POST))
    )
    return any(count > 1 for count in makes.values())


def comment_sections(page: Box, spine: set[Box]) -> list[Box]:
    found: list[Box] = []
    for box in page.walk(sparing=VERBATIM):
        is_section = box.tag in ("div", "section", "article", "ul", "ol", "li") and box not in spine
        if is_section and box.is_named(_COMMENTS) and not (found and found[-1] in box.lineage()):
            found.append(box)
    return found


def tidy(thread: Box) -> None:
    """Keep who wrote what and when; drop the ranks, counts and labels that come with every post."""
    for box in thread.walk(sparing=(*VERBATIM, "p")):
        if box.plain < 300 and box.is_named(_PROFILE):
            box.remove()
    labels = {
        box: re.sub(r"\d+", "0", box.paragraph)
        for box in thread.walk(sparing=(*VERBATIM, "table"))
        if box.paragraph and box.chars < _LABEL_CHARS and box.tag not in ("p", "pre") and not box.linked
    }
    counts = Counter(labels.values())
    for box, label in labels.items():
        if (
            counts[label] > 2
            and box.is_present
            and not box.is_named(_AUTHOR)
            and not box.node.css_first("time")
        ):
            box.remove()
