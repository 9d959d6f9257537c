"""Research that can be checked: plan, search, dedupe, synthesize, validate, and then dig further."""
