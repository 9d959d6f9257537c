import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perplexity_agent.service.research.angles import plan


@pytest.mark.parametrize(
    ("question", "angle"),
    [
        ("Postgres vs MySQL for analytics?", "key differences"),
        ("How do I install a heat pump?", "official documentation"),
        ("What is the latest on fusion power?", "latest news 2026"),
        ("Why is the sky blue?", "evidence and data"),
        ("python asyncio taskgroup", "evidence and data"),
        ("What does 道 mean in the Analects?", "evidence and data"),
    ],
)
def test_angles_suit_the_kind_of_question(question, angle):
    queries = plan(question, 8, 2026)
    assert queries[:2] == [question, f"{question.rstrip('?')} {angle}"]
    assert len(set(queries)) == 8


@pytest.mark.parametrize(
    "question",
    [
        "潮汐发电的成本是多少？",
        "Python と Rust の違いは何ですか",
        "Почему небо голубое?",
        "Wie funktioniert eine Waermepumpe im Winter?",
        "¿Cuál es la capital de Australia?",
        "Quelle est la population de Lyon ?",
        "Hoe werkt een warmtepomp in koude winters?",
        "Bundestagswahl Ergebnis Hamburg",
        "ما هي تكلفة طاقة المد والجزر؟",
    ],
)
def test_no_english_is_added_to_another_language(question):
    def words(queries):
        return set(re.findall("[a-z]{4,}", " ".join(queries).lower()))

    english = words(query for kind in ("a vs b", "how to", "latest", "why") for query in plan(kind, 8, 2026))
    queries = plan(question, 4, 2026)
    assert len(set(queries)) == 4
    assert not (words(queries) - words([question])) & english


@given(st.text(min_size=1), st.integers(1, 8))
def test_the_question_comes_first_and_none_repeats(question, count):
    queries = plan(question, count, 2026)
    assert queries[0] == question
    assert len(queries) == len(set(queries)) <= count
