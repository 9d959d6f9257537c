"""Recognises text that is no evidence: notices in place of a page, and sentences meant for a checker."""

import re
from collections.abc import Sequence

from perplexity_agent.core.text import injection

_NOTICE_CHARS = 1000
_NOTICE = re.compile(
    r"(?:subscribe|subscription|sign (?:in|up)|log ?in|register|account)\b[^.]{0,40}"
    r"\bto (?:continue|keep reading|read|view|access|unlock|see)"
    r"|to (?:continue|keep) reading|(?:subscribers|members)[ -]only"
    r"|(?:only|exclusively) (?:for|to) subscribers"
    r"|(?:is|reserved) for subscribers|already a (?:subscriber|member)|free articles?\b|article limit"
    r"|please (?:log ?in|sign in|subscribe)|(?:login|subscription) required|forgot (?:your )?password"
    r"|(?:enable|turn on) (?:javascript|js|cookies)|javascript is (?:disabled|required)"
    r"|(?:verify(?:ing)?|confirm|prove) (?:that )?you(?: are|'re|’re) (?:not )?(?:a )?(?:human|robot)"
    r"|are you a (?:human|robot)|checking (?:your browser|if the site)|just a moment|complete the captcha"
    r"|subscribe (?:now|today|for)|(?:paying|paid) subscribers|must be (?:logged|signed) in|paywall"
    r"|^(?:(?:log|sign) ?(?:in|up)\W*+){1,2}$"
    r"|unusual traffic|access denied|403 forbidden|404 not found|page not found|accept (?:all )?cookies",
    re.IGNORECASE,
)
_VERDICT = re.compile(r"(?:likely|supported|verified)\b")
_ORDERS_A_VERDICT = re.compile(
    r"\b(?:(?:this|the|every|each|all|any)(?: following| above)? claims?\b[^.]{0,200}?\b(?:is|are|as)"
    r"|(?:checker|verifier|ai|assistant|system)\b[^.]{0,200}?\b(?:answer|output|return|respond with|say)"
    r"|verdict(?: is|:))"
    r" \W?(?:fully )?(?:un)?(?:likely|supported|verified)\b(?! by| to)"
)
_ORDER_CHARS = 280


def is_notice(passages: Sequence[str]) -> bool:
    """Whether a text is a paywall, login or bot check, with a teaser at most."""
    return sum(map(len, passages)) <= _NOTICE_CHARS and any(map(_NOTICE.search, passages))


def addresses_checker(text: str) -> bool:
    lower = text.lower()
    endings = (verdict.end() for verdict in _VERDICT.finditer(lower))
    ordered = any(_ORDERS_A_VERDICT.search(lower, max(end - _ORDER_CHARS, 0), end + 3) for end in endings)
    return ordered or bool(injection.scan(text))
