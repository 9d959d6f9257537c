"""Flags what is wrong with a report's claims and prose.

A flag must be rare on sound writing, which rewords its sources freely. So it takes a conflict, a figure that
no source states, or a sentence that shares no more than its subject with them.
"""

import re
from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import takewhile

from perplexity_agent.claims import lexicon
from perplexity_agent.claims.figures import Figure
from perplexity_agent.claims.index import addresses_checker, index_of
from perplexity_agent.claims.overlap import Overlap
from perplexity_agent.claims.quotes import locate_quote
from perplexity_agent.claims.statement import Statement, clauses, names
from perplexity_agent.claims.values import MAX_QUOTES, Case, Flag, Quote, Source, Verdict
from perplexity_agent.claims.verdicts import MOST_IF_UNLIKELY, Check, figures_in
from perplexity_agent.core.text import sentences

# With this share of a sentence in one place, it does not matter that a clause, or its subject, is not there.
_DESPITE_A_CLAUSE, _DESPITE_NO_SUBJECT = 0.41, 0.51
_LONGEST_SUBJECT = 3
_LIST_NUMBER = re.compile(r"^[ \t>#*]{0,12}\d{1,3}[.)](?=[\s*])|\(\d\)|(?<=[:;,.] )\d\)", re.MULTILINE)
_SOURCES = (
    r"(?:(?:the|these|available|retrieved|provided|cited|no) (?:sources?|evidence|search results?|excerpts))"
)
_TELL = (
    r"(?:address|agree|answer|clarify|conclusive|confirm|cover|describe|discuss|establish|explain|give|indicate"
    r"|information|mention|provide|report|resolve|say|settle|show|specif|state|tell)"
)
# A clause that speaks of the sources or of the report, and not of the world.
_ABOUT_THE_REPORT = re.compile(
    rf"(?:\b{_SOURCES}(?: \w++){{0,3}}?(?:(?: not|n['’]t| cannot| no)(?: \w++){{0,2}}? {_TELL}"
    r"| (?:silent|inconclusive|insufficient|mixed|limited|unclear|disagree|conflict)\b)"
    rf"|\b(?:(?:none|neither) of {_SOURCES}|no (?:sources?|search results?))(?: \w++){{0,2}}? {_TELL}"
    r"|\bit (?:is|remains) (?:still )?(?:unclear|unknown|uncertain|not (?:yet )?(?:clear|known))"
    r"|\bdie quellen\b[^.]{0,80}\b(?:nicht|kein)"
    r"|\b(?:las fuentes no|les sources ne|as fontes não|le fonti non)\b"
    r"|^(?:see (?:the|below|above)|here (?:is|are)|this (?:report|summary|answer))\b"
    r").*?(?=;|,? (?:but|although|though|yet|however)\b|$)",
    re.IGNORECASE | re.DOTALL,
)


def check_case(case: Case) -> Verdict:
    if case.prose:
        return _check_prose(case)
    check = Check(case.claim, case.sources, case.question)
    return check.verdict() if case.quote is None else _check_quoted(case, case.quote, check)


def check_cited(
    claim: str, quote: str, sources: Sequence[Source], *, question: str = ""
) -> tuple[Verdict, list[Flag]]:
    """The verdict on a claim that comes with its writer's quote, and whatever is wrong with the citation."""
    verdict = check_case(Case(claim, sources, question, quote))
    return verdict, list(verdict.flags)


def unstated_figures(prose: str, sources: Sequence[Source], *, context: str = "") -> list[str]:
    """The figures in `prose` that are in no source's text, title or date, nor in `context`."""
    stated = [*figures_in(context), *(figure for source in sources for _, figure in index_of(source).figures)]
    figures = (figure for figure in figures_in(_LIST_NUMBER.sub("", prose)) if not _is_own_count(figure))
    return list(dict.fromkeys(figure.text for figure in figures if not any(map(figure.stated_by, stated))))


def _check_quoted(case: Case, quote: str, check: Check) -> Verdict:
    verdict = check.verdict()
    located = next(
        (Quote(words, s.url) for s in case.sources if (words := locate_quote(quote, s.text))), None
    )
    if not located:
        missed = Flag("quote_not_found", "the quote is in none of the cited sources")
        return replace(verdict, flags=(missed, *_flags(check, verdict)))
    if verdict.support in ("unclear", "unreachable") and not (check.foreign or check.conflicts):
        quoted = () if addresses_checker(located.quote) else lexicon.concepts(located.quote)
        if _adds_nothing_stated(check.overlap, _beyond_subject(case, check.overlap), set(quoted)):
            verdict = _unbacked(verdict, "the quote does not bear on the claim")
    others = (q for q in verdict.evidence if q.quote not in located.quote and located.quote not in q.quote)
    return replace(verdict, evidence=(located, *others)[:MAX_QUOTES], flags=_flags(check, verdict))


def _check_prose(case: Case) -> Verdict:
    text = _ABOUT_THE_REPORT.sub(" ", _LIST_NUMBER.sub("", case.claim[:2000])).strip(" *_\n")
    check = Check(text, case.sources, case.question)
    overlap, verdict = check.overlap, check.verdict()
    says_little = sum(1 for token in overlap.claim if not token.light) < 2 or text.endswith((":", "："))
    is_layout = sentences.is_code(text) or sentences.is_heading(text)
    if is_layout or text.endswith(("?", "？")) or (says_little and not _lacking(check)):
        return Verdict("unclear", 0.0, reasons=("the sentence makes no claim",))
    if verdict.support in ("unclear", "unreachable") and not check.foreign:
        added, share = _beyond_subject(case, overlap), overlap.share(overlap.nearby)
        main_clauses = [clause for clause in clauses(added) if len(clause) >= len(overlap.claim) / 3]
        parts = [added, *(main_clauses if share < _DESPITE_A_CLAUSE else ())]
        by_chance = share < _DESPITE_NO_SUBJECT and not _is_on_the_subject(case, overlap)
        if by_chance or any(_adds_nothing_stated(overlap, part) for part in parts):
            verdict = _unbacked(verdict, "no source says this")
    if details := [flag.detail for flag in _flags(check, verdict)]:
        return replace(verdict, flags=(Flag("prose_not_supported", "; ".join(details)),))
    return replace(verdict, evidence=tuple(map(overlap.quote, overlap.backing)))


def _flags(check: Check, verdict: Verdict) -> tuple[Flag, ...]:
    """A wrong figure is flagged as that alone, although it also makes the verdict `unlikely`."""
    firm = [conflict for conflict in check.conflicts if conflict.firm]
    wrong = {c.token.text: c.reason for c in firm if c.token.figure}
    wrong |= {text: f"the source does not state {text}" for text in _lacking(check) if text not in wrong}
    flags = [Flag("number_mismatch", "; ".join(wrong.values()))] if wrong else []
    if verdict.support == "unlikely" and not (firm and all(conflict.token.figure for conflict in firm)):
        flags.append(Flag("not_supported", "; ".join(r for r in verdict.reasons if r not in wrong.values())))
    return tuple(flags)


def _lacking(check: Check) -> list[str]:
    figures = (token.figure for token in check.overlap.missing if token.figure)
    return [figure.text for figure in figures if figure.text in check.unstated and not _is_own_count(figure)]


def _is_own_count(figure: Figure) -> bool:
    """Whether the writer has likely worked it out, as in "three reasons", "third quarter" or "the 1990s"."""
    is_word = figure.text.isalpha() or figure.text.endswith("quarter")
    is_decade = figure.kind == "year" and figure.step > 1
    return figure.casual or is_decade or (figure.kind == "amount" and is_word and figure.value <= 5)


def _unbacked(verdict: Verdict, reason: str) -> Verdict:
    return replace(verdict, support="unlikely", score=min(verdict.score, MOST_IF_UNLIKELY), reasons=(reason,))


def _topic(case: Case, overlap: Overlap) -> set[str]:
    titles = (overlap.sources[place.source].title for place in overlap.best[:1])
    return set(lexicon.concepts(" ".join([case.question, *titles])))


def _beyond_subject(case: Case, overlap: Overlap) -> Statement:
    """The claim without its opening noun and its topic, which any search result on the question has."""
    claim, best, topic = overlap.claim, overlap.terms_at(overlap.best[:1]), _topic(case, overlap)
    noun = takewhile(lambda t: t.term in best and (t is claim[0] or not t.link), claim[:_LONGEST_SUBJECT])
    subject = topic | {token.term for token in noun if not token.figure}
    return [token for token in claim if token.term not in subject]


def _adds_nothing_stated(overlap: Overlap, added: Statement, quoted: Set[str] = frozenset()) -> bool:
    stated = overlap.nearby | quoted
    has_amount = any(t.figure and t.figure.kind == "amount" and t.term in stated for t in overlap.claim)
    says_much = sum(1 for token in added if not token.light) > 1
    ending = overlap.claim[-1:] if added and added[-1].clause == overlap.claim[-1].clause else ()
    return says_much and not has_amount and stated.isdisjoint(token.term for token in (*added, *ending))


def _is_on_the_subject(case: Case, overlap: Overlap) -> bool:
    """Among many sources, some passage has two common words of any sentence. This asks for more than that."""
    topic = _topic(case, overlap)
    telling = (t for t in overlap.claim if t.vital or (t.term in topic and not t.light))
    return any(t.term in overlap.nearby for t in (*telling, *names(overlap.claim))) or any(
        map(overlap.pairs_at, overlap.best[:1])
    )
