"""What the checker knows of words: which mean the same, which the opposite, and which say little."""

from perplexity_agent.text.words import terms, word_set

_SAME = """
    rise increase grow climb gain jump surge soar raise boost expand 上升 增长 增加 上涨 提高 増加 上昇;
    fall decrease decline drop reduce reduction cut shrink plunge lower dip slump slide 下降 减少 下跌 降低 減少 低下;
    buy acquire acquisition purchase takeover 收购 買収; sell sale revenue turnover; profit earnings;
    begin start commence; end finish complete conclude; launch release debut unveil introduce publish premiere;
    found founder establish create; build construct construction erect; close shut; die kill;
    say state tell announce report; show demonstrate reveal indicate; need require; allow permit enable;
    ban prohibit forbid outlaw; approve approval authorize authorise; reject refuse; appoint hire; choose select pick;
    leave quit resign depart; win victory; beat defeat; get receive obtain; give provide offer supply;
    help assist aid; use utilize; keep retain; stay remain; contain include; try attempt; change alter modify;
    big large huge; bigger larger greater; biggest largest greatest; small tiny; fast quick quickly rapid rapidly;
    tall high height; taller higher; tallest highest; long length; wide width; deep depth; weigh weight;
    cost price; cheap inexpensive; expensive costly; film movie; song track; car vehicle automobile;
    company firm business corporation; employ employee staff worker workforce; researcher scientist;
    doctor physician; drug medicine medication; disease illness; child kid; city town; country nation;
    population inhabitant resident; student pupil; study research trial; write author; prize award;
    main primary chief major; global worldwide world; annual yearly; entire whole; buyer customer client
"""
_OPPOSITE = """
    rise/fall; higher/fall; more/less; more/fewer; most/least; high/low; highest/lowest; big/small;
    bigger/smaller; biggest/smallest; long/short; longer/shorter; longest/shortest; fast/slow; faster/slower;
    fastest/slowest; better/worse; best/worst; good/bad; improve/worsen; strong/weak; stronger/weaker;
    strengthen/weaken; cheap/expensive; cheaper/expensive; older/younger; oldest/youngest; oldest/newest;
    earlier/later; before/after; above/below; first/last; maximum/minimum; majority/minority; win/lose; beat/lose;
    rise/lose; profit/loss; surplus/deficit; buy/sell; import/export; open/close; begin/end; born/die;
    approve/reject; accept/reject; pass/fail; pass/reject; succeed/fail; success/failure; allow/ban; approve/ban;
    support/oppose; confirm/deny; include/exclude; add/remove; enable/disable; join/leave; cause/prevent;
    safe/dangerous; safe/harmful; true/false; positive/negative; guilty/innocent; convict/acquit;
    public/private; present/absent; mandatory/optional; require/optional; common/rare; hot/cold; warmer/colder;
    warmer/cooler; warmest/coldest; hottest/coldest; heavier/lighter; north/south; east/west;
    northern/southern; eastern/western; male/female; man/woman; always/rarely; accelerate/slow; upgrade/downgrade
"""
_NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "non", "dis")

_CONCEPTS = {term: group[0] for group in map(terms, _SAME.split(";")) for term in group}


def concept(term: str) -> str:
    """One term for all the words of a meaning."""
    return _CONCEPTS.get(term, term)


def concepts(text: str) -> list[str]:
    return [_CONCEPTS.get(term, term) for term in terms(text)]


def _key(word: str) -> str:
    return next(iter(concepts(word)), word)


_PAIRS = {frozenset(map(_key, pair.strip().split("/"))) for pair in _OPPOSITE.split(";")}

# Stop words whose opposite reverses a sentence.
DIRECTIONS = word_set("before after")
NEGATORS = word_set("""
    not no never neither nor none cannot without nobody nothing unable fail fails failed lack lacks lacked
    deny denies denied myth false falsely nicht kein keine keinen nie pas jamais nunca não
""")
_ABSOLUTES = word_set("""
    always best biggest cheapest earliest entirely exclusively fastest final first greatest highest largest last
    latest least longest lowest most newest oldest once only shortest smallest sole solely strongest tallest
    worst youngest
""")
# "A met B" says the same as "B met A".
SYMMETRIC = frozenset(
    concepts("marry meet merge border equal join face play match versus vs resemble partner")
)
# Words that a paraphrase adds or drops freely.
LIGHT = frozenset(
    concepts("""
    according additionally almost approximately available based become call come consider currently describe
    different due etc eventually example find follow generally get give go important include instance know
    later like located make many mean more moreover most much name near nearly new note now number often one
    only overall part particularly people place previously put reach really refer researcher result roughly say
    see serve several show significant situated subsequently take thing time today total typically use usually
    various way well work year
    ability able act actually addition area aspect capable case certain common continue current done ensure
    especially fact factor form great individual initially involve kind large lead main need offer originally
    part period person play point possible potential present process range recent regard relate responsible
    role set similar specific state term therefore type upon variety various widely
    """)
)


def is_absolute(word: str) -> bool:
    """Whether a word makes a claim as strong as it can be, so that a paraphrase could not leave it out."""
    return word.lower() in _ABSOLUTES


def are_opposite(one: str, other: str) -> bool:
    if frozenset((one, other)) in _PAIRS:
        return True
    short, long = sorted((one, other), key=len)
    return len(short) > 3 and long.endswith(short) and long.removesuffix(short) in _NEGATING_PREFIXES
