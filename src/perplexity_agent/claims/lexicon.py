"""What the checker knows of words: which mean the same, which the opposite, and which say little."""

import re
from functools import lru_cache
from itertools import chain

from perplexity_agent.core.text.words import terms, terms_of_word, word_set

_SAME = """
    rise increase grow climb gain jump surge soar raise boost expand higher lift
    steigen steigt stieg stiegen gestiegen wuchs wuchsen 上升 增长 增加 上涨 提高 増加 上昇;
    fall decrease decline drop reduce reduction cut shrink plunge lower dip slump slide
    sinken sinkt gesunken fiel fielen 下降 减少 下跌 降低
    減少 低下; buy acquire acquisition purchase takeover 收购 買収; sell sale revenue turnover;
    profit earnings; begin start commence; end finish complete conclude;
    launch release debut unveil introduce publish premiere; founded founder establish create;
    build construct construction erect; close shut; die kill; say state tell announce report;
    show demonstrate reveal indicate; need require; allow permit enable; ban prohibit forbid outlaw;
    approve approval authorize authorise; reject refuse; appoint hire; choose select pick;
    leave quit resign depart; win victory; beat defeat; get receive obtain; give provide offer supply;
    help assist aid; use utilize; keep retain; stay remain; contain include; try attempt;
    change alter modify; big large huge; bigger larger greater; biggest largest greatest; small tiny;
    fast quick quickly rapid rapidly; tall high height; tallest highest; long length;
    wide width; deep depth; weigh weight; cost price; cheap inexpensive; expensive costly; film movie;
    song track; car vehicle automobile; company firm business corporation;
    employ employee staff worker workforce; researcher scientist; doctor physician;
    drug medicine medication; disease illness; child kid; city town; country nation;
    population inhabitant resident; student pupil; study research trial; write author; prize award;
    drink beverage; meal food; consumer buyer customer client; organism creature; data information;
    produce manufacture production generate; operate run; link connect associate; danger risk hazard threat;
    influence affect impact effect; aim goal objective purpose; method approach technique; region district;
    identify recognize detect; examine investigate analyze analysis; decide determine; collect gather;
    benefit advantage; problem issue; job occupation; house home; television TV; fix repair; harm damage;
    main primary chief major; global worldwide world; annual yearly; entire whole
"""
_OPPOSITE = """
    rise/fall; taller/shorter; begin/stop; inside/outside; more/less; more/fewer; most/least; high/low;
    highest/lowest; big/small; bigger/smaller; biggest/smallest; long/short; longer/shorter;
    longest/shortest; fast/slow; faster/slower; fastest/slowest; better/worse; best/worst; good/bad;
    improve/worsen; strong/weak; stronger/weaker; strengthen/weaken; cheap/expensive; cheaper/expensive;
    older/younger; oldest/youngest; oldest/newest; earlier/later; before/after; above/below; first/last;
    maximum/minimum; majority/minority; win/lose; beat/lose; rise/lose; profit/loss; surplus/deficit;
    buy/sell; import/export; open/close; begin/end; born/die; approve/reject; accept/reject; pass/fail;
    pass/reject; succeed/fail; success/failure; allow/ban; approve/ban; support/oppose; confirm/deny;
    include/exclude; add/remove; enable/disable; join/leave; cause/prevent; safe/dangerous;
    safe/harmful; true/false; positive/negative; guilty/innocent; convict/acquit; public/private;
    present/absent; mandatory/optional; require/optional; common/rare; hot/cold; warmer/colder;
    warmer/cooler; warmest/coldest; hottest/coldest; heavier/lighter; north/south; east/west;
    northern/southern; eastern/western; male/female; man/woman; always/rarely;
    often/rarely; usually/rarely; accelerate/slow;
    upgrade/downgrade
"""
_COUNTS_HERE = re.compile(r" ((?:up|down)(?= (?:by |from )?[\d$€£])|A\b(?<=[a-z] A)|(?<!at )once(?=[.,]|$))")
_NEGATIVE = re.compile(
    r"(?:un(?!der|cover|til)|non|dis(?!cover|play|clos)"
    r"|i[lmnr](?=\w+(?:le|al|[ae]nt|ct|[aeiu][trv]e|id)$))(\w{4,})"
)

_PUNCTUATION = '.,;:!?()"“”'
_MOST_RUNS, _LONGEST_RUN = 65_536, 24

_GROUPS = [[term for word in group.split() for term in terms_of_word(word)] for group in _SAME.split(";")]
_CONCEPTS = {term: group[0] for group in _GROUPS for term in group}


def concept(term: str) -> str:
    """One term for all the words of a meaning."""
    return _CONCEPTS.get(term, term)


class _Known(dict[str, tuple[str, ...]]):
    """The concepts of each short run of characters between spaces. Most runs of a page were seen before."""

    def __missing__(self, run: str) -> tuple[str, ...]:
        bare = run.strip(_PUNCTUATION)
        if bare != run and bare.isalpha():
            found = self[bare]
        else:
            found = tuple([_CONCEPTS.get(term, term) for term in terms(run)])
        if len(self) >= _MOST_RUNS:
            self.clear()
        if len(run) <= _LONGEST_RUN:
            self[run] = found
        return found


concepts_of_word = _Known().__getitem__


def concepts(text: str) -> list[str]:
    return list(chain.from_iterable(map(concepts_of_word, text.split())))


def term_by_place(text: str, start: int) -> str | None:
    """The term of a small word that counts only where it stands: "up 5%", "vitamin A", "won once"."""
    word = _COUNTS_HERE.match(text, start - 1) if start else None
    return BY_PLACE[word[1]] if word else None


def terms_by_place(text: str) -> list[str]:
    if not (" up " in text or " down " in text or " A" in text or " once" in text):
        return []
    return [BY_PLACE[word] for word in _COUNTS_HERE.findall(text)]


def _keys(words: str) -> frozenset[str]:
    return frozenset(map(_key, words.split()))


def _key(word: str) -> str:
    return next(map(concept, terms_of_word(word)), word)


BY_PLACE = {"up": _key("rise"), "down": _key("fall"), "A": "a", "once": "once"}
_PAIRS = [{*map(_key, pair.strip().split("/"))} for pair in _OPPOSITE.split(";")]
_OPPOSITES = {
    term: set().union(*(pair for pair in _PAIRS if term in pair)) for pair in _PAIRS for term in pair
}

# Stop words whose opposite reverses a sentence.
DIRECTIONS = word_set("before after")
_NEGATORS = word_set("""
    cannot denied denies deny fail failed fails false falsely jamais kein keine keinen lack lacked lacks
    myth neither never nicht nie no nobody none nor not nothing nunca não pas unable without
""")
ABSOLUTES = word_set("""
    always best biggest cheapest earliest entirely exclusively fastest final first greatest highest largest
    last latest least longest lowest most newest oldest once only shortest smallest sole solely strongest
    tallest worst youngest
""")
# What follows one of these is not said to be so.
TENTATIVE = word_set("""
    aims allegedly claim claims could expected expects hopes if intends may might plan planned plans
    possibly propose proposed proposes reportedly rumor rumors rumour rumours whether
""")
PERIODS = _keys("hour day week month quarter year decade")
# "A met B" says the same as "B met A".
SYMMETRIC = _keys("marry meet merge border equal join face play match versus vs resemble partner")
# "A sold to B" says the same as "B bought from A".
CONVERSE = _keys("buy sell beat win lose import export")
# Words that a paraphrase adds or drops freely.
LIGHT = _keys("""
    ability able according act actually addition additionally almost amount approximately area argue
    aspect attribute available based become call capable case certain come common consider continue
    contribute current currently describe despite different done due element ensure especially etc
    eventually example fact factor feature find focus follow form generally get give go great highly
    important include individual initially instance involve kind know large later lead less level like
    located main make many mean more moreover most much name near nearly need new note now number occur
    occurrence offer often one only originally overall part particularly people period person place play
    point possible potential present previously process put range rather reach really recent refer
    regard relate researcher responsible result role roughly say see serve set several show significant
    similar situated specific state subsequently take term therefore thing time today total type
    typically upon use usually variety various way well widely work year
""")


def is_negator(word: str) -> bool:
    return word in _NEGATORS or word.endswith("n't")


@lru_cache(maxsize=4096)
def opposites(word: str, term: str) -> frozenset[str]:
    """The terms that are listed as a word's opposites, or that it negates by a prefix, as "unsafe" does."""
    negative = _NEGATIVE.fullmatch(word.lower())
    listed = _OPPOSITES.get(term, set())
    return frozenset(listed | ({_key(negative[1])} if negative else set())) - {term}
