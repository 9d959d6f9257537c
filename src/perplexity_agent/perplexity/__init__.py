"""The gateway to Perplexity's Search and Agent APIs."""
