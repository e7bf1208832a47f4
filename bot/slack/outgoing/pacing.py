"""When to write to a growing reply. Edits are scarce, so each is spent where a reader would otherwise wait.

A model writes several times faster than anyone reads. Text that is gathered before the first post
therefore buys several times as long before the first edit is needed, and so on.
"""

from math import inf
from typing import NamedTuple

from bot.store.budgets import Balance

READING_CHARS_PER_S = 75  # A fast reader.
LEAD_S = 0.1  # For a write to reach the reader.
PLENTY = 30  # Spare edits for each reply under way.
CROWD = 40  # Replies under way. Even where Slack would allow it, a core cannot edit many more every second.
LIVELY_S = 10  # After this long, Slack's advised 3 s between edits takes over.
LONGEST_GAP_S = 15  # Between writes, unless the reader still has text to read.


class Shown(NamedTuple):
    """What readers have been given so far. Times are seconds since the epoch."""

    chars: int = 0
    at: float = 0  # The last write.
    began: float = 0  # The first words.
    dry_at: float = 0  # When a fast reader runs out.

    def after(self, chars: int, now: float) -> "Shown":
        reading_s = max(0, chars - self.chars) / READING_CHARS_PER_S
        dry_at = max(self.dry_at, now) + reading_s if chars >= self.chars else now
        return Shown(chars, now, self.began or (now if chars else 0), dry_at)


def words_due(shown: Shown, waiting_since: float, budget: Balance) -> float:
    """When to show text that has been waiting since then."""
    if shown.at and budget.spare <= 0:  # The first write is a post, which costs no edit.
        return inf
    if not shown.began:
        return waiting_since + _gather_s(budget)
    age_s = shown.at - shown.began
    if _plentiful(budget):
        soonest, latest = (0.1, 1) if age_s < 1 else (1, 1) if age_s < LIVELY_S else (3, 3)
        needed = max(shown.dry_at - LEAD_S, shown.at + soonest)
        return needed if budget.reserved > CROWD else min(needed, shown.at + latest)
    # The gaps double, so that a model slower than its reader cannot use up the budget.
    return max(shown.dry_at - LEAD_S, shown.at + min(max(age_s, 1), 10))


def progress_due(shown: Shown, waiting_since: float, budget: Balance) -> float:
    """When to show a change in the progress line alone. A quick step is not worth a write."""
    if _plentiful(budget):
        return max(waiting_since + 1.5, shown.at + 3)
    if _comfortable(budget) and budget.spare >= 10:
        return max(waiting_since + 8, shown.at + LONGEST_GAP_S)
    return inf


def _gather_s(budget: Balance) -> float:
    if _plentiful(budget):
        return 0.15 if budget.reserved > CROWD else 0.04
    return 0.7 if _comfortable(budget) else 1.4


def _plentiful(budget: Balance) -> bool:
    return budget.spare >= PLENTY * max(budget.reserved, 1)


def _comfortable(budget: Balance) -> bool:
    return budget.spare >= 2 * budget.reserved
