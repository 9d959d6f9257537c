"""Chooses the element that holds a page's content.

trafilatura is good at telling which paragraphs are an article, but loses code, replies and listings on the
way. So its choice is only a vote, and the page's own elements are what is kept.
"""

import re
from collections import Counter, deque
from collections.abc import Callable
from itertools import takewhile

import trafilatura
from selectolax.lexbor import LexborHTMLParser, LexborNode

from perplexity_agent.web.extraction import chrome
from perplexity_agent.web.extraction.hidden import is_panel
from perplexity_agent.web.extraction.markdown import HEADINGS
from perplexity_agent.web.extraction.outline import VERBATIM, Box, outline, vocabulary

# Beyond this trafilatura's time outgrows the page, and the furniture is a tiny share of the text anyway.
_MAX_VOTE_CHARS = 1_000_000
_MAX_VOTE_TAGS = 40_000
# trafilatura's fallback extractors double its time, and help mostly where there is little text.
_THOROUGH_VOTE_CHARS = 5000
_BRIEF_CHARS = 500
_SHORT_ARTICLE_CHARS = 1500
_LONG_ARTICLE_CHARS = 3000
_WORD = re.compile(r"\w+")
_NOT_CONTAINERS = (*HEADINGS, "p", "pre", "blockquote", "ul", "ol", "li", "table", "tbody", "tr")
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


def main_content(tree: LexborHTMLParser, url: str, source: str) -> LexborNode:
    """Remove all but the content from `tree`, which was parsed from `source`, and return its element."""
    assert tree.body
    chrome.remove_frame(tree.body)
    page = outline(tree.body)
    landmarks = [box for box in page.walk() if box.tag in ("main", "h1") or box.role == "main"][:20]
    spine = {box for landmark in landmarks for box in landmark.lineage()}
    is_thread = _is_thread(page, url, source)
    page.choose(_vote(tree, with_comments=is_thread, fast=page.plain > _THOROUGH_VOTE_CHARS))
    is_thread = is_thread or _keep_or_drop_comments(page, spine)
    chrome.remove_extras(page)

    if is_thread:
        root = _best(page, unchosen_weight=0.75, link_weight=-1)
        _tidy_thread(root)
        return root.node
    root = _main(page, landmarks)
    if root.chars > _BRIEF_CHARS and _is_article(page, root, tree):
        root = _best(page, unchosen_weight=-0.2, link_weight=-0.5)
        _drop_asides(root, spine)
        _trim_edges(root, spine)
    _drop_repeats(root)
    return root.node


def _vote(tree: LexborHTMLParser, *, with_comments: bool, fast: bool) -> Callable[[str], bool]:
    """A test of whether trafilatura takes a paragraph for content."""
    html = tree.html or ""
    if len(html) > _MAX_VOTE_CHARS or html.count("<") > _MAX_VOTE_TAGS:
        return lambda _: False
    try:
        text = trafilatura.extract(html, include_comments=with_comments, fast=fast) or ""
    except RecursionError:
        text = ""
    lines = {tuple(_WORD.findall(line)) for line in re.split(r"[\n|]", text)}
    triples = set(_triples(_WORD.findall(text)))

    def is_content(paragraph: str) -> bool:
        words = _WORD.findall(paragraph)
        if len(words) < 5:
            return bool(words) and tuple(words) in lines
        return 2 * sum(map(triples.__contains__, _triples(words))) > len(words) - 2

    return is_content


def _triples(words: list[str]) -> "zip[tuple[str, str, str]]":
    return zip(words, words[1:], words[2:], strict=False)


def _keep_or_drop_comments(page: Box, spine: set[Box]) -> bool:
    """Remove the readers' comments unless the page has little else. Return whether they were kept."""
    comments = _comment_sections(page, spine)
    article = page.chosen - sum(box.chosen for box in comments)
    if article < _SHORT_ARTICLE_CHARS and sum(box.plain for box in comments) > max(
        10 * article, _BRIEF_CHARS
    ):
        return True
    for box in comments:
        box.remove()
    return False


def _main(page: Box, landmarks: list[Box]) -> Box:
    mains = [box for box in landmarks if box.tag != "h1" and box.is_present and box.chars >= page.plain / 5]
    return max(mains, key=lambda box: box.chars, default=page)


def _is_article(page: Box, main: Box, tree: LexborHTMLParser) -> bool:
    """Whether the page is mainly prose. On a listing or in a shop, all of the main element is content."""
    declared = tree.css_first("meta[property='og:type'][content=article]") is not None
    return page.chosen >= min(main.chars / 3, _BRIEF_CHARS if declared else _LONG_ARTICLE_CHARS)


def _best(page: Box, *, unchosen_weight: float, link_weight: float) -> Box:
    """The container with the highest score: its chosen text, plus its other text and links by weight."""

    def score(box: Box) -> float:
        rest = box.chars - box.chosen
        linked = min(rest, box.linked)
        structured = min(rest - linked, box.structured)
        prose = rest - linked - structured
        return (
            box.chosen
            + max(unchosen_weight, 0.2) * structured
            + unchosen_weight * prose
            + link_weight * linked
        )

    containers = (box for box in page.walk(sparing=("p", "pre")) if box.tag not in _NOT_CONTAINERS)
    return max([page, *containers], key=score)


def _drop_asides(article: Box, spine: set[Box]) -> None:
    if article.linked > article.plain:
        return  # The links are the content.
    for box in article.walk(sparing=("pre", "table", "p", "li", "details")):
        if not box.chosen and box not in spine and _is_aside(box):
            box.remove()


def _is_aside(box: Box) -> bool:
    """A caption, a box of links, a form or a decoration."""
    if box.tag in ("div", "section", "header") and box.linked > 0.6 * box.chars:
        return True
    # An id suggests that a script opens it.
    is_decoration = box.node.attrs.get("aria-hidden") == "true" and not box.node.id and not is_panel(box.node)
    return not box.structured and (box.tag in ("figcaption", "form") or is_decoration)


def _trim_edges(article: Box, spine: set[Box]) -> None:
    """Drop a long run of short labels at either end of the article. A short run may belong to it."""
    blocks = [box for box in article.walk(sparing=("pre", "table")) if box.paragraph or box.tag == "table"]
    for edge in (blocks, blocks[::-1]):
        run = takewhile(lambda box: not (box.chosen or box.structured or box.chars > 150), edge)
        labels = [box for box in run if box.tag not in ("p", "li", *HEADINGS) and box not in spine]
        if len(labels) > 4 and article.linked <= article.plain:
            for box in labels:
                if box.is_present:
                    box.remove()


def _drop_repeats(root: Box) -> None:
    """Drop copies of a paragraph made for other screen sizes. Pages with code or tables keep theirs."""
    recent: deque[str] = deque(maxlen=3)
    for box in () if root.structured else root.walk():
        if box.tag != "li" and 30 < box.chars <= len(box.paragraph):
            if box.paragraph in recent and box.parent is not root:
                box.remove()
            else:
                recent.append(box.paragraph)


def _is_thread(page: Box, url: str, source: str) -> bool:
    """Whether the address or the schema suggests a discussion, and several posts share their markup."""
    if not (_THREAD_URL.search(url) or _THREAD_SCHEMA.search(source)):
        return False
    markups = Counter(
        (box.tag, *box.node.attrs.sget("class").split()[:1])
        for box in page.walk(sparing=VERBATIM)
        if box.plain > _LABEL_CHARS and (box.tag == "article" or box.is_named(_POST))
    )
    return any(count > 1 for count in markups.values())


def _comment_sections(page: Box, spine: set[Box]) -> list[Box]:
    found: list[Box] = []
    for box in page.walk(sparing=VERBATIM):
        is_section = box.tag in ("div", "section", "article", "ul", "ol", "li") and box not in spine
        if is_section and box.is_named(_COMMENTS) and not (found and found[-1] in box.lineage()):
            found.append(box)
    return found


def _tidy_thread(thread: Box) -> None:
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
