import pytest
from hypothesis import given
from hypothesis import strategies as st

from perplexity_agent.claims.documents import CitedSentence, cited_sentences
from perplexity_agent.core.text.clean import open_text

A, B = "https://a.example/one", "https://b.example/two"


def found(markdown):
    return [(sentence.text, *sentence.urls) for sentence in cited_sentences(markdown)]


@pytest.mark.parametrize(
    "markdown",
    [
        f"Sales [rose by 5%]({A}). Nothing else did.",
        f"[Sales rose by 5%]({A}).",
        f"Sales **rose** by 5% ([Gazette]({A})). Nothing else did.",
        f"Sales rose by 5%. ([a.example]({A})) Nothing else did.",
        f"Sales rose by 5%. [The Gazette]({A})",
        f"Sales rose by 5% [source]({A}).",
        f"Sales rose by 5% [[1]]({A}).",
        f"Sales rose by 5%.[1]({A}) Nothing else did.",
        f"Sales [rose][g] by 5%.\n\n[g]: {A}",
        f"Sales [rose][g] by 5%.\n\n## Links\n\n[g]: {A}",
        f"Sales [rose][g] by 5%.\n\n[^x]: A note.\n[g]: {A}",
        f"Sales [rose][1] by 5%.\n\n[1]: {A} 'Title'",
        f"Sales rose by 5%.[^g] Nothing else did.\n\n[^g]: The Gazette said so. See {A}.",
        f"Sales rose by 5%[^1_1].\n\n## Sources\n\n[^1_1]: [Gazette]({A})",
        f"Sales rose by 5% ({A}).",
        f"Sales rose by 5% (see {A}).",
        f"Sales rose by 5% (Source: Gazette, {A}).",
        f"Sales rose by 5% <{A}>.",
        f"Sales rose by 5%. {A}",
        f"Sales rose by 5%.\nSource: {A}",
        f"Sales rose by 5%.\n\nSource: [Gazette]({A})",
        f'<p>Sales <a href="{A}">rose</a> by<br>5%.</p>',
        f"> - Sales rose\n>   by 5% [1].\n\n[1] {A}",
        f"Sales rose by 5%.¹\n\n[1] {A}",
        f"---\nurl: {B}\n---\nSales rose by 5% \\[1\\].\n\n\\[1\\] {A}",
    ],
)
def test_every_way_to_cite(markdown):
    assert found(markdown) == [("Sales rose by 5%.", A)]


@pytest.mark.parametrize("markers", [" [1][2].", ".[1][2]", ". [1] [2]", " [1, 2].", "[1-2].", " [1], [2]."])
@pytest.mark.parametrize(
    "sources",
    [
        f"[1] {A}\n[2] {B}",
        f"[1]: {A}\n[2]: {B}",
        f"- [1] Title. {A}\n- [2] Title. {B}",
        f"1. [Title]({A})\n2. [Title]({B})",
        f"## Sources\n\n1. Title - {A}\n1. Title - {B}",
        f"**References:**\n1) Title\n   {A}\n2) Title\n   {B}",
        f"Sources\n-------\n- [Title]({A})\n- [Title]({B})",
        f"Citations: [1] {A} [2] {B}",
        f"### Sources\n| # | Page |\n|---|---|\n| 1 | {A} |\n| 2 | {B} |",
    ],
)
def test_numbered_markers_and_source_lists(markers, sources):
    assert found(f"It rained. Sales rose{markers} Costs fell.\n\n{sources}\n") == [("Sales rose.", A, B)]


def test_lines_are_where_sentences_start():
    markdown = f"# Title\n\nIt rained\nall day. Sales rose [1].\nCosts\nfell [2].\n\n[1] {A}\n[2] {B}\n"
    expected = [CitedSentence(4, "Sales rose.", (A,)), CitedSentence(5, "Costs fell.", (B,))]
    assert cited_sentences(markdown) == expected
    assert cited_sentences(open_text(markdown.replace("\n", "\r\n").encode("utf-16")).read()) == expected


def test_code_images_and_local_links_cite_nothing():
    code = f"Run `curl {A}` or `x[1]`.\n\n```\n[2] {A}\n```\n\n    {A}"
    assert found(f"{code}\n\n![Chart]({A}) [Up](#top) [2].\n\n[1] {B}") == []


def test_a_numbered_list_of_claims_is_no_source_list():
    markdown = f"1. Sales rose ({A}).\n2. Costs fell ({B})."
    assert found(markdown) == [("Sales rose.", A), ("Costs fell.", B)]


def test_a_list_of_links_holds_no_claims():
    assert found(f"Worth a look.\n\n- [A long title]({A})\n- {B}") == []


def test_each_marker_means_the_next_list():
    markdown = f"Sales rose [1].\n\nSources:\n1. {A}\n\nCosts fell [1].\n\nSources:\n1. {B}"
    assert found(markdown) == [("Sales rose.", A), ("Costs fell.", B)]


def test_a_table_row_is_one_sentence():
    markdown = f"| Firm | Sales | From |\n|---|---|---|\n| Acme | 5%. Up | [1] |\n\n[1] {A}"
    assert cited_sentences(markdown) == [CitedSentence(3, "Acme | 5%. Up", (A,))]


def test_plain_text_with_a_claim_a_line():
    assert found(f"Sales rose {A}\nCosts fell {B}") == [("Sales rose", A), ("Costs fell", B)]


def test_a_remark_in_brackets_stays():
    assert found(f"Sales rose (by 5% [1]).\n\n[1] {A}") == [("Sales rose (by 5%).", A)]


def test_chinese():
    assert found(f"销量上升【1】。成本下降。\n\n参考资料：\n1. {A}") == [("销量上升。", A)]


PIECES = [
    "[1]",
    "[^1]",
    "[^1]: ",
    "1. ",
    "\n",
    "\n\n",
    "Sources:",
    A,
    f"[a]({B})",
    "Up. ",
    "(",
    ")",
    "|",
    "```",
    "&#2;",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join))
def test_any_document_gives_plain_sentences_with_urls(markdown):
    for sentence in cited_sentences(markdown):
        assert sentence.text.strip()
        assert not set(sentence.text) & set("\n\x02\x03\x04")
        assert sentence.urls
        assert 1 <= sentence.line <= len(markdown.splitlines()) + 1
