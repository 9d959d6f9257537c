from perplexity_agent.claims.verdicts import Check


def check_claim(claim, sources):
    return Check(claim, sources).verdict()
