"""Turns a question into distinct searches without a model, and without leaving its language."""

import re
from collections.abc import Iterator

from perplexity_agent.core.text.clean import shorten

_TOPIC_CHARS = 300
_KINDS = {
    "comparison": r"\b(?:vs|versus|compar\w+|differences?|better|best|alternatives?|or)\b",
    "how-to": r"\b(?:how (?:do|to|can|should)|set up|install|configure|fix|migrate|steps to)\b",
    "news": r"\b(?:latest|news|recent(?:ly)?|today|current(?:ly)?|this (?:week|month|year)|announced?)\b",
}
_ENGLISH_ANGLES = {
    "comparison": "key differences|benchmarks and measurements|drawbacks and limitations|cost|"
    "when to choose each|experience in practice|independent review",
    "how-to": "official documentation|step by step example|common mistakes|troubleshooting|best practices|"
    "prerequisites|alternative approaches",
    "news": "latest news {year}|official announcement|timeline of events|analysis and reactions|"
    "impact and figures|criticism|what happens next",
    "factual": "evidence and data|primary source|criticism and limitations|recent developments {year}|"
    "background and history|expert analysis|common misconceptions",
}
# For each language: words that give it away, and its angles.
_LANGUAGES = {
    "ja": (r"[\u3040-\u30ff]", "データ 統計|公式 資料|問題点|背景 歴史|専門家 分析|事例"),
    "ko": (r"[\uac00-\ud7af]", "통계 자료|공식 발표|문제점|배경 역사|전문가 분석|사례"),
    "zh": (r"[\u4e00-\u9fff]", "数据 统计|官方 资料|问题 争议|背景 历史|专家 分析|案例"),
    "ru": (
        r"\b(?:что|как\w*|почему|где|когда|кто|сколько|это|чем)\b",
        "данные статистика|официальный источник|критика|история|мнение экспертов|примеры",
    ),
    "de": (
        r"\b(?:der|das|und|ist|sind|wie|warum|welche\w?|wer|für|von|mit|eine?|zwischen|im)\b",
        "Daten und Fakten|offizielle Quelle|Kritik|Hintergrund|Einschätzung von Fachleuten|Beispiele",
    ),
    "fr": (
        r"\b(?:le|les|des|du|est|sont|quel(?:le)?s?|pourquoi|et|une|dans|pour|qui|la|de)\b",
        "données chiffrées|publication officielle|limites|historique|avis de spécialistes|exemples",
    ),
    "es": (
        r"¿|\b(?:el|los|las|qué|cómo|cuál(?:es)?|por|es|y|del|para|una|la|de)\b",
        "datos y cifras|fuente oficial|críticas|antecedentes|análisis de expertos|ejemplos",
    ),
    "pt": (
        r"\b(?:os|qual|quais|são|é|não|uma|da|dos|em|como|para|de)\b",
        "dados e números|fonte oficial|críticas|histórico|análise de especialistas|exemplos",
    ),
    "it": (
        r"\b(?:il|gli|che|cosa|perché|quali|sono|è|di|della|tra|la)\b",
        "dati e cifre|fonte ufficiale|critiche|storia|analisi degli esperti|esempi",
    ),
}
_ENGLISH = re.compile(
    r"\b(?:what|which|who|why|how|when|where|the|and|are|does|did|should|can|for|with|from|about|between|to|of)\b"
)
# Signs of another language in plain ASCII: the endings and small words that English lacks.
_FOREIGN = re.compile(
    r"\w{3}(?:ung(?:en)?|[hk]eit|schaft|wahl|nis|cion|zione|ijk|kan|nya)\b"
    r"|\b(?:wat|hoe|het|een|waarom|vad|hur|hvad|hva|hvordan|apa|yang|bagaimana|jak|czy|nedir|ano|ang)\b"
)
_CLAUSE_BREAK = re.compile(r"[,;:.?!]\s|[，、；：。？！،؛؟]")


def plan(question: str, count: int, year: int) -> list[str]:
    """The question itself, then angles on it: `count` in all, or as many distinct ones as there are."""
    topic = shorten(question, _TOPIC_CHARS).rstrip("?？؟.。!！… ").lstrip("¿¡")
    queries = {question.casefold(): question}
    for query in _angles(topic, year):
        queries.setdefault(query.casefold(), query)
    return list(queries.values())[:count]


def _angles(topic: str, year: int) -> Iterator[str]:
    lowered = topic.lower()
    language = _language(lowered)
    if language == "en":
        kind = next((kind for kind, cue in _KINDS.items() if re.search(cue, lowered)), "factual")
        yield from (f"{topic} {angle.format(year=year)}" for angle in _ENGLISH_ANGLES[kind].split("|"))
        return
    if language:
        yield from (f"{topic} {angle}" for angle in _LANGUAGES[language][1].split("|"))
    yield f"{topic} {year}"
    # In a language that is not known here, only the question's own words are safe to use.
    clauses = [clause.strip() for clause in _CLAUSE_BREAK.split(topic) if len(clause.strip()) > 8]
    yield from clauses if len(clauses) > 1 else ()
    words = topic.split()
    keywords = sorted(words, key=len, reverse=True)[:5]
    for left_out in ["", *reversed(keywords)] if len(words) > 2 else ():
        yield " ".join(word for word in words if word in keywords and word != left_out)
    yield f"{topic} {year - 1}"


def _language(text: str) -> str | None:
    english = len(set(_ENGLISH.findall(text)))
    cues = {name: len(set(re.findall(cue, text))) for name, (cue, _) in _LANGUAGES.items()}
    best, second = sorted(cues.values(), reverse=True)[:2]
    if english >= 2 or (english and not best):
        return "en"
    if script := next((name for name in ("ja", "ko", "zh", "ru") if cues[name]), None):
        return script
    if best >= 2:
        return max(cues, key=cues.__getitem__) if best > second else None
    return "en" if text.isascii() and not _FOREIGN.search(text) and (english or not best) else None
