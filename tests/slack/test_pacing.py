"""The pacing policy, played against a simulated clock and a budget of 50 edits a minute."""

import random
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf

import pytest

from bot.slack.outgoing.pacing import LIVELY_S, LONGEST_GAP_S, Shown, progress_due, words_due
from bot.store.budgets import Balance

EDITS, WINDOW_S, TICK_S, EPOCH = 50, 60, 0.05, 1_000_000
SEEDS = range(25)


@dataclass
class Answer:
    begins: float
    chars: int
    chars_per_s: float
    reserved: bool = False
    waiting_since: float = 0
    starved_at: float = 0
    longest_dry_s: float = 0  # With text written that a reader who has run out cannot see.
    shown: Shown = field(default_factory=Shown)
    writes: list[float] = field(default_factory=list)

    @property
    def ends(self):
        return self.begins + self.chars / self.chars_per_s


def play(answers):
    """Do what `Delivery` does, but refuse no edit, the last ones included. Returns the time of every edit."""
    edits, recent, under_way, now = [], [], [], EPOCH
    coming = sorted(answers, key=lambda answer: -answer.begins)
    while coming or under_way:
        now += TICK_S
        recent = [at for at in recent if at > now - WINDOW_S]
        while coming and coming[-1].begins <= now:
            under_way.append(coming.pop())
        reserved = sum(answer.reserved for answer in under_way)
        for answer in list(under_way):
            if not answer.reserved and EDITS - len(recent) - reserved > 0:
                answer.reserved, reserved = True, reserved + 1
            budget = Balance(EDITS - len(recent) - reserved, reserved)
            chars = min(answer.chars, int((now - answer.begins) * answer.chars_per_s))
            if now >= answer.ends:
                under_way.remove(answer)
                reserved -= answer.reserved
            elif not answer.reserved or chars == answer.shown.chars:
                continue
            else:
                answer.waiting_since = answer.waiting_since or now
                if budget.spare <= 0:
                    answer.starved_at = now
                if now < words_due(answer.shown, answer.waiting_since, budget):
                    dry_s = now - max(answer.waiting_since, answer.shown.dry_at, answer.starved_at)
                    answer.longest_dry_s = max(answer.longest_dry_s, dry_s)
                    continue
            if answer.writes:
                edits.append(now)
                recent.append(now)
            answer.writes.append(now)
            answer.shown, answer.waiting_since = answer.shown.after(chars, now), 0
    return edits


def workload(seed):
    """Steady, bursty or sparse arrivals, at a model from far slower than a reader to far faster."""
    rng, at, answers = random.Random(seed), EPOCH, []
    mean_gap_s, speed = rng.choice([0.02, 0.3, 1, 4, 20]), rng.choice([15, 60, 200, 600, 3000])
    for _ in range(rng.randint(1, 70)):
        at += rng.expovariate(1 / mean_gap_s) if rng.random() < 0.95 else 45
        chars = min(20 + int(rng.lognormvariate(6.5, 1)), 90 * speed)
        answers.append(Answer(at, chars, speed * rng.uniform(0.5, 1.5)))
    return answers


@pytest.fixture(scope="module", params=SEEDS)
def played(request):
    answers = workload(request.param)
    return answers, play(answers)


def test_every_reply_ends_on_time_and_yet_no_minute_holds_more_edits_than_slack_allows(played):
    _, edits = played
    assert all(
        later - earlier >= WINDOW_S - 1e-6 for earlier, later in zip(edits, edits[EDITS:], strict=False)
    )


def test_no_reply_is_edited_faster_than_slack_advises_once_it_has_run_a_while(played):
    for answer in played[0]:
        late = [at for at in answer.writes[:-1] if at >= answer.writes[0] + LIVELY_S]
        assert all(later - earlier >= 3 - 1e-6 for earlier, later in pairwise(late))


def test_while_there_are_edits_to_spare_no_reader_is_left_waiting_for_long(played):
    assert max(answer.longest_dry_s for answer in played[0]) <= 10 + TICK_S


@pytest.mark.parametrize("chars_per_s", [150, 300, 1000])
def test_a_lone_reply_appears_at_once_and_grows_every_second_with_no_wait(chars_per_s):
    answer = Answer(EPOCH, 9 * chars_per_s, chars_per_s)
    play([answer])

    assert answer.writes[0] - answer.begins <= 3 * TICK_S
    assert all(later - earlier <= 1 + 2 * TICK_S for earlier, later in pairwise(answer.writes))
    assert answer.longest_dry_s <= 2 * TICK_S


def test_a_model_slower_than_its_reader_does_not_use_up_the_budget():
    edits = play([Answer(EPOCH, 6000, 20)])

    assert max(sum(at <= other < at + WINDOW_S for other in edits) for at in edits) <= EDITS * 0.6


@pytest.mark.parametrize("reserved", [0, 1, 5, 25, 50])
def test_a_progress_line_is_due_soon_or_never_and_never_on_the_last_spare_edits(reserved):
    for spare in range(-5, EDITS + 1):
        due = progress_due(Shown(at=EPOCH), EPOCH, Balance(spare, reserved))
        assert due == inf or (spare >= 10 and EPOCH + 3 <= due <= EPOCH + LONGEST_GAP_S)


def test_in_a_crowd_an_edit_waits_until_the_reader_needs_it():
    shown = Shown().after(300, EPOCH)  # Four seconds of reading.
    assert words_due(shown, EPOCH, Balance(spare=10**6, reserved=2)) == EPOCH + 1
    assert EPOCH + 3 < words_due(shown, EPOCH, Balance(spare=10**6, reserved=200)) < shown.dry_at
