"""What readers experience, under four kinds of load."""

import asyncio
import random
import re
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from statistics import fmean, median, quantiles

from tests.benchmarks.stage import NO_LIMITS, open_stage
from tests.fakes.model import says
from tests.fakes.slack import RATE_LIMITED

FIRST_WORD_S, WORDS_PER_S = 0.4, 60  # The model.
READ_PER_S = 15
PATIENCE_S = 65  # For the last word, once the model has written it. Slack's window is a minute.
VOCABULARY = ["a", "we", "to", "of", "the", "and", "with", "that", "build", "later", "review", "deployment"]


@dataclass(frozen=True)
class Load:
    about: str
    questions: int
    over_s: float | None  # They arrive at random within this time; or else one after another.
    channels: int  # Each has a person of its own who asks.
    rate_factor: float = 1
    apart_s: float | None = None  # Bots that mostly wait for Slack may overlap, started this far apart.


LOADS = {
    "solo": Load("4 questions, one at a time", 4, None, 1),
    "busy": Load("45 questions in a minute, in 10 channels", 45, 60, 10, apart_s=1),
    "burst": Load("32 questions in 2 s, in 16 channels", 32, 2, 16, apart_s=15),
    "scale": Load("200 questions in 12 s, with Slack's limits lifted", 200, 12, 50, NO_LIMITS),
}


@dataclass
class Reading:
    """One answer. Times count from its question."""

    shown_s: list[float]  # When each word first showed. One that never did counts as of when we gave up.
    whole: bool

    @property
    def written_s(self):
        return [FIRST_WORD_S + index / WORDS_PER_S for index in range(len(self.shown_s))]

    @property
    def late_ms(self):
        return [1000 * (shown - written) for shown, written in zip(self.shown_s, self.written_s, strict=True)]

    @property
    def wait_ms(self):
        return 1000 * (_read_by(self.shown_s) - _read_by(self.written_s))


def _read_by(times):
    clock = 0
    for available in times:
        clock = max(clock, available) + 1 / READ_PER_S
    return clock


async def measure(load, bots):
    """A row of figures for each bot."""
    if not load.apart_s and len(bots) > 1:
        return [row for bot in bots for row in await measure(load, [bot])]
    async with AsyncExitStack() as stack:
        stages = [
            await stack.enter_async_context(open_stage(bot, rate_factor=load.rate_factor)) for bot in bots
        ]
        plays = (_play(stage, load, index * (load.apart_s or 0)) for index, stage in enumerate(stages))
        return [{"Bot": bot.label} | row for bot, row in zip(bots, await asyncio.gather(*plays), strict=True)]


async def _play(stage, load, delay_s):
    rng = random.Random(load.about)
    lengths = [min(500, int(rng.lognormvariate(5.2, 0.5))) for _ in range(load.questions)]
    answers = [rng.choices(VOCABULARY, k=length) for length in lengths]

    def respond(asked):
        words = answers[int(re.search(r"number (\d+)", asked.user_texts[-1])[1])]
        return says(" ".join(words), first_token_s=FIRST_WORD_S, tokens_per_s=WORDS_PER_S)

    async def ask(number, after_s):
        await asyncio.sleep(after_s)
        where = {"channel": f"C0N{number % load.channels}", "user": f"U0N{number % load.channels}"}
        return await _read(stage, await stage.mention(f"Question number {number}?", **where), answers[number])

    stage.model.respond = respond
    await asyncio.sleep(delay_s)
    cpu_s = stage.cpu_s()
    if load.over_s:
        readings = await asyncio.gather(*(ask(n, rng.uniform(0, load.over_s)) for n in range(load.questions)))
    else:
        readings = [await ask(number, 0.5) for number in range(load.questions)]
    row = {
        "Whole": f"{sum(reading.whole for reading in readings)}/{len(readings)}",
        "Wait, ms": fmean(reading.wait_ms for reading in readings),
        "First word, ms": median(reading.late_ms[0] for reading in readings),
        "Every word, ms": fmean(fmean(reading.late_ms) for reading in readings),
        "Last word p95, ms": quantiles([r.late_ms[-1] for r in readings], n=20, method="inclusive")[-1],
        "Edits tried": stage.slack.count("chat.update"),
        "429s": stage.slack.refusals[RATE_LIMITED],
    }
    if load.rate_factor == NO_LIMITS:
        row["CPU an answer, ms"] = 1000 * (stage.cpu_s() - cpu_s) / load.questions
        row["Memory, MB"] = stage.megabytes()
        row["Stored, kB"] = await stage.stored_bytes() / 1000
    return row


async def _read(stage, question, words):
    def whole():
        return [reply.words.split() for reply in stage.slack.replies(question)] == [words]

    await asyncio.sleep(FIRST_WORD_S + len(words) / WORDS_PER_S)
    deadline = time.monotonic() + PATIENCE_S
    while not whole() and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.25)
    shown_s = []
    versions = sorted(version for reply in stage.slack.replies(question) for version in reply.versions)
    for at, count in [*((at, len(text.split())) for at, text in versions), (time.monotonic(), len(words))]:
        shown_s += [at - question.at] * (count - len(shown_s))
    return Reading(shown_s[: len(words)], whole())
