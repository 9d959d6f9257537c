"""The SQLite file that all of a user's processes share: one small class per table."""
