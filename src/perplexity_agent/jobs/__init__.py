"""Paid calls as jobs, which outlive the request, the client and the process that started them.

`job` is one job and its saved steps, `driver` runs this process's jobs, and `desk` serves the callers.
"""

from perplexity_agent.jobs.desk import Desk, Order
from perplexity_agent.jobs.driver import Driver
from perplexity_agent.jobs.job import Job

__all__ = ["Desk", "Driver", "Job", "Order"]
