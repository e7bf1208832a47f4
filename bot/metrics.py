"""What operators can watch. Labels never hold a person, a channel or any message text."""

from prometheus_client import Counter, Gauge, Histogram

SECONDS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120)

FIRST_WORDS = Histogram(
    "threadbot_first_words_seconds", "From a question to its first words", buckets=SECONDS
)
TURNS = Counter("threadbot_turns", "Turns ended", ["outcome"])
TOOL_SECONDS = Histogram("threadbot_tool_seconds", "Time in tool calls", ["tool", "status"], buckets=SECONDS)
TOKENS = Counter("threadbot_tokens", "Model tokens", ["model", "kind"])
RATE_LIMITED = Counter("threadbot_slack_429s", "Calls that Slack refused for their rate", ["method"])
QUEUE_DEPTH = Gauge("threadbot_queue_depth", "Tasks queued or running, in all processes", ["queue"])
SPARE_EDITS = Gauge("threadbot_spare_edits", "Edits of this minute that are neither spent nor reserved")
