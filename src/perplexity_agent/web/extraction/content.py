"""Finds a page's main content."""

from selectolax.lexbor import LexborHTMLParser, LexborNode


def main_content(tree: LexborHTMLParser) -> LexborNode:
    assert tree.body
    for node in tree.css("nav, footer, aside"):
        node.decompose(recursive=False)
    return tree.css_first("main") or tree.body
