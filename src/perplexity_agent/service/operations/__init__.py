"""The operations, each declared once: its request, its function, and the words that describe it."""
