"""The schema, as numbered steps. `user_version` counts those applied; a released step never changes."""

MIGRATIONS: list[tuple[str, ...]] = [
    # 1: offloaded results, jobs, the ledger and Agent responses. Money is in millionths of a dollar.
    (
        """CREATE TABLE offloads (
            key TEXT PRIMARY KEY, owner TEXT NOT NULL, created_at REAL NOT NULL,
            starts_at_byte INTEGER NOT NULL, ends_at_byte INTEGER NOT NULL, body TEXT NOT NULL)""",
        "CREATE INDEX offloads_by_age ON offloads (created_at)",
        "CREATE INDEX offloads_by_position ON offloads (starts_at_byte)",
        """CREATE TABLE jobs (
            id TEXT PRIMARY KEY, owner TEXT NOT NULL, tool TEXT NOT NULL, fingerprint TEXT NOT NULL,
            label TEXT NOT NULL, created_at REAL NOT NULL, state TEXT NOT NULL, progress TEXT NOT NULL,
            finished_at REAL, driver TEXT, lease_until REAL NOT NULL, known INTEGER NOT NULL,
            received INTEGER NOT NULL, cancel_requested INTEGER NOT NULL)""",
        "CREATE INDEX jobs_by_call ON jobs (fingerprint, created_at)",
        "CREATE INDEX jobs_by_end ON jobs (finished_at)",
        """CREATE TABLE job_steps (
            job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, name TEXT NOT NULL, value TEXT NOT NULL,
            PRIMARY KEY (job_id, name))""",
        """CREATE TABLE charges (
            id INTEGER PRIMARY KEY AUTOINCREMENT, day TEXT NOT NULL, owner TEXT NOT NULL, tool TEXT NOT NULL,
            amount INTEGER NOT NULL, settled INTEGER NOT NULL)""",
        """CREATE TABLE daily_spend (
            day TEXT NOT NULL, owner TEXT NOT NULL, tool TEXT NOT NULL,
            amount INTEGER NOT NULL, unsettled INTEGER NOT NULL, requests INTEGER NOT NULL,
            PRIMARY KEY (day, owner, tool)) WITHOUT ROWID""",
        """CREATE TABLE response_owners (
            id TEXT PRIMARY KEY, owner TEXT NOT NULL, session TEXT NOT NULL,
            readable INTEGER NOT NULL, created_at REAL NOT NULL)""",
        "CREATE INDEX response_owners_by_age ON response_owners (created_at)",
        """CREATE TABLE snapshots (
            id TEXT PRIMARY KEY REFERENCES response_owners ON DELETE CASCADE,
            owner TEXT NOT NULL, session TEXT NOT NULL, body TEXT NOT NULL)""",
        "CREATE INDEX snapshots_by_session ON snapshots (owner, session)",
    ),
]
