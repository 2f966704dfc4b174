"""The one metric that SCORE does not work out: it follows from the table of results."""

UNFINISHED_RATE = "unfinished_rate"
UNFINISHED_DEFINITION = f"{UNFINISHED_RATE}:table"
