"""The two sets of colours."""

from textual.theme import Theme

DARK = Theme(
    "dark",
    primary="#2a9fb0",
    accent="#e0a458",
    success="#4ebf71",
    warning="#e8b339",
    error="#f0606e",
    foreground="#e2e4e3",
    background="#16191a",
    surface="#222728",
    panel="#2b3234",
)
LIGHT = Theme(
    "light",
    primary="#1d8494",
    accent="#b8661a",
    success="#2a9d50",
    warning="#d99a1c",
    error="#d13448",
    foreground="#1d2426",
    background="#fbfaf6",
    surface="#efede6",
    panel="#e0ded5",
    dark=False,
)
