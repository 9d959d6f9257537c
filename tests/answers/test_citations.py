import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perplexity_agent.perplexity.responses import Hit
from perplexity_agent.service.citations import renumber

HITS = [Hit(url=f"https://{number}.example", id=number) for number in (13, 1, 2)]


@pytest.mark.parametrize(
    ("text", "renumbered", "ids"),
    [
        ("A [web:13]. B [2][99]. Use `xs[1]`.", "A [1]. B [2][?]. Use `xs[1]`.", [13, 2]),
        ("A[2] B[13] C[web:2]", "A[1] B[2] C[1]", [2, 13]),
        ("A [2, 13] B [web:1, web:7]", "A [1][2] B [3][?]", [2, 13, 1]),
        ("A [1-2] B [web: 13; web:1] C [2, 99]", "A [1][2] B [3][1] C [2][?]", [1, 2, 13]),
        (
            "# Ports\n\n    - see [port:8080] [50, 60] [web:2]",
            "# Ports\n\n    - see [port:8080] [50, 60] [1]",
            [2],
        ),
        ("In [0, 1] since [2024] [page:1]", "In [0, 1] since [2024] [?]", []),
        ("```py\nxs[2]\n```\nA[2]", "```py\nxs[2]\n```\nA[1]", [2]),
        ("~~~\n```\nxs[2]\n~~~\nA[13]", "~~~\n```\nxs[2]\n~~~\nA[1]", [13]),
        ("```\nxs[2] is never closed", "```\nxs[2] is never closed", []),
        ("``a`[2]`` and a lone ` [13]", "``a`[2]`` and a lone ` [1]", [13]),
        (
            "Code:\n\n    xs[2]\n\n- item\n\n    more [13]",
            "Code:\n\n    xs[2]\n\n- item\n\n    more [1]",
            [13],
        ),
    ],
)
def test_markers(text, renumbered, ids):
    cited = renumber(text, HITS)
    assert cited.text == renumbered
    assert [hit.id for hit in cited.sources] == ids


def test_one_page_has_one_number_and_a_clashing_id_has_none():
    hits = [
        Hit(url="https://a", id=1),
        Hit(url="https://a", id=2),
        Hit(url="https://b", id=3),
        Hit(url="https://c", id=3),
    ]
    assert renumber("[2][1][3]", hits).text == "[1][1][?]"


def test_each_source_knows_the_sentences_that_cite_it():
    cited = renumber("Cats purr.[2] Dogs bark [1]. Cows moo.[2]", HITS)
    assert cited.citing == ["Cats purr. Cows moo.", "Dogs bark ."]


@given(st.lists(st.sampled_from(["[1]", "[2]", "[web:13]", "[7]", "word", ". ", "\n"])))
def test_every_marker_still_means_the_same_page(pieces):
    cited = renumber("".join(pieces), HITS)
    before = [int(found) for found in re.findall(r"(\d+)\]", "".join(pieces))]
    after = [
        7 if each == "?" else cited.sources[int(each) - 1].id for each in re.findall(r"\[(.+?)\]", cited.text)
    ]
    assert after == before


@given(st.text("`~[]1, \n\t-web:"))
def test_only_markers_ever_change(text):
    def outside(words):
        return re.sub(r"\[[^\[\]\n]*\]", "", words)

    assert outside(renumber(text, HITS).text) == outside(text)
