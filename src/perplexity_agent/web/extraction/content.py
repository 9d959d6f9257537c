"""Chooses the element that holds a page's content.

trafilatura is good at telling which paragraphs are an article, but loses code, replies and listings on the
way. So its choice is only a vote, and the page's own elements are what is kept.
"""

import re
from collections import deque
from collections.abc import Callable
from itertools import islice, takewhile

import trafilatura
from selectolax.lexbor import LexborHTMLParser, LexborNode

from perplexity_agent.web.extraction import chrome, threads
from perplexity_agent.web.extraction.hidden import is_panel
from perplexity_agent.web.extraction.markdown import HEADINGS
from perplexity_agent.web.extraction.outline import Box, outline

# Beyond this trafilatura's time outgrows the page, and the furniture is a tiny share of the text anyway.
_MAX_VOTE_CHARS = 1_000_000
_MAX_VOTE_TAGS = 40_000
# trafilatura's fallback extractors double its time, and help mostly where there is little text.
_THOROUGH_VOTE_CHARS = 5000
_BRIEF_CHARS = 500
_SHORT_ARTICLE_CHARS = 1500
_LONG_ARTICLE_CHARS = 3000
_WORD = re.compile(r"\w+")
# trafilatura takes time for every element, and these do not change which paragraphs it picks.
_NO_VOTE = re.compile(r"</?(?:b|i|em|strong|img|picture|meta|link|input|source|svg)(?: [^<>]*+)?>")
_NOT_CONTAINERS = (*HEADINGS, "p", "pre", "blockquote", "ul", "ol", "li", "table", "tbody", "tr")


def main_content(tree: LexborHTMLParser, url: str, source: str) -> LexborNode:
    """Remove all but the content from `tree`, which was parsed from `source`, and return its element."""
    assert tree.body
    chrome.remove_frame(tree.body)
    page = outline(tree.body)
    landmarks = [box for box in page.walk() if box.tag in ("main", "h1") or box.role == "main"][:20]
    spine = {box for landmark in landmarks for box in landmark.lineage()}
    is_thread = bool(posts := threads.posts(page, url, source))
    sections = set() if is_thread else chrome.sections(page)
    sections -= {box for box in sections if threads.holds_comments(box)}
    voted = _without_names(tree, sections)
    page.choose(_vote(voted, with_comments=is_thread, fast=is_thread or page.plain > _THOROUGH_VOTE_CHARS))
    is_thread = is_thread or _keep_or_drop_comments(page, spine | sections)
    chrome.remove_extras(page, sections)

    if is_thread:
        root = _best(page, unchosen_weight=0.75, link_weight=-1)
        # The opening post often stands with the title, apart from the replies.
        titles = [box for box in landmarks if box.tag == "h1" and box.is_present] if posts else []
        titled = {box for title in titles for box in title.lineage()}
        root = next((box for box in root.lineage() if box in titled), root)
        threads.tidy(root, posts)
        return root.node
    root = _main(page, landmarks)
    if root.chars > _BRIEF_CHARS and _is_article(page, root, tree):
        root = _best(page, unchosen_weight=-0.2, link_weight=-0.5)
        while root.parent and _has_text_beside(root, sections):
            root = root.parent
        _drop_asides(root, spine)
        _trim_edges(root, spine)
    elif title := next((box for box in root.walk() if box.tag == "h1"), None):
        for menu in title.beside(root, before=True):
            if menu.linked > menu.plain and not menu.chosen and menu.chars < root.chars / 4:
                menu.remove()
    _drop_repeats(root)
    return root.node


def _without_names(tree: LexborHTMLParser, sections: set[Box]) -> str:
    """The page's HTML with no class or id on its sections, which trafilatura would drop for a word there."""
    names = [(box.node, key, box.node.attrs.get(key)) for box in sections for key in ("class", "id")]
    for node, key, _ in names:
        node.attrs[key] = ""
    html = tree.html or ""
    for node, key, value in names:
        node.attrs[key] = value or ""
    return html


def _vote(html: str, *, with_comments: bool, fast: bool) -> Callable[[str], bool]:
    """A test of whether trafilatura takes a paragraph for content."""
    if len(html) > _MAX_VOTE_CHARS or html.count("<") > _MAX_VOTE_TAGS:
        return lambda _: False
    try:
        text = trafilatura.extract(_NO_VOTE.sub("", html), include_comments=with_comments, fast=fast) or ""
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
    comments = threads.comment_sections(page, spine)
    article = page.chosen - sum(box.chosen for box in comments)
    discussion = sum(box.plain for box in comments)
    if article < _SHORT_ARTICLE_CHARS and discussion > max(10 * article, _BRIEF_CHARS):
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
        unchosen = max(unchosen_weight, 0.2) * structured + unchosen_weight * prose
        return box.chosen + unchosen + link_weight * linked

    containers = (box for box in page.walk(sparing=("p", "pre")) if box.tag not in _NOT_CONTAINERS)
    return max([page, *containers], key=score)


def _has_text_beside(article: Box, sections: set[Box]) -> bool:
    """Whether a box is only part of the text, which goes on in paragraphs or sections next to it."""
    others = [box for box in (article.parent or article).children if box is not article]
    is_prose = sum(box.plain for box in others if box.tag in ("p", *HEADINGS[1:])) > 200
    return is_prose or (article in sections and any(box in sections for box in others))


def _drop_asides(article: Box, spine: set[Box]) -> None:
    if article.linked > article.plain:
        return  # The links are the content.
    for box in article.walk(sparing=("pre", "table", "p", "li", "details")):
        if not box.chosen and box not in spine and _is_aside(box) and not _is_a_named_section(box):
            box.remove()


def _is_a_named_section(box: Box) -> bool:
    """Whether a box lies under a heading with an id, as a manual's lists of references and chapters do."""
    for each in islice(box.lineage(), 3):
        before = each.parent.children[: each.parent.children.index(each)][-2:] if each.parent else []
        for heading in (each.heading, *(other for other in before if other.tag in HEADINGS)):
            if heading and heading.tag != "h1" and heading.node.css_first("[id]") and box.linked:
                return True
    return False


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
    for box in () if root.structured else root.walk(sparing=("li",)):
        if box.tag != "li" and 30 < box.chars <= len(box.paragraph):
            if box.paragraph in recent and box.parent is not root:
                box.remove()
            else:
                recent.append(box.paragraph)
