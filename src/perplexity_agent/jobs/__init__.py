"""Paid calls as jobs: each within the budget, bought once, and outliving its client and its process."""
