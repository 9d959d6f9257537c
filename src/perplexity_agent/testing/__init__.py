"""A stand-in for Perplexity: a real HTTP server on loopback, as strict as the API, with scriptable faults.

with Simulator() as perplexity:
    perplexity.script("search", Script(status=500))
    settings = Settings(api_key=perplexity.key, base_url=perplexity.url)
"""

from perplexity_agent.testing.corpus import CORPUS, Document
from perplexity_agent.testing.scripts import Received, Script
from perplexity_agent.testing.simulator import Simulator

__all__ = ["CORPUS", "Document", "Received", "Script", "Simulator"]
