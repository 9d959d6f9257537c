"""The worker process for large checks."""

from perplexity_agent.claims.batches import MAX_CHECK_S, answer
from perplexity_agent.core.workers import serve

serve(answer, MAX_CHECK_S, background=True)
