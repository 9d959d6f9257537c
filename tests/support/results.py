"""Results made by hand, for the tests of what is done with one."""

from perplexity_agent import Report


def report(answer="An answer.", claims=(), sources=(), **more):
    checks = {"total_claims": 1, "all_claims_supported": True, "all_urls_known": True, "passed": True}
    backed = {"supporting_urls": [], "confidence": "high", "support": "likely", "evidence": []}
    fields = {
        "question": "A question?",
        "subquestions": [],
        "sources": [{"title": "", "url": "http://a.example/", "snippet": "", **each} for each in sources],
        "answer": answer,
        "key_findings": [],
        "open_questions": [],
        "claims": [backed | claim for claim in claims],
        "validation_report": {**checks, "flagged": []},
        "rounds": 1,
        "usage": {},
    }
    return Report(**fields | more)
