"""Reads public pages: `fetcher` is the way in, and `extraction` runs only in worker processes."""
