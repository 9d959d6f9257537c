"""Values and pure functions that every package may use."""
