"""One chaos run. The seed fixes who asks what and the order of the faults; the machine decides the timing."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from statistics import median

from bot.store.chores import in_background
from bot.store.scripts import DUE
from tests.chaos.audit import KINDS, audit, explanations
from tests.chaos.havoc import Havoc
from tests.chaos.oracle import Oracle
from tests.fakes.slack_workspace import BOT
from tests.processes.cluster import open_cluster

PATIENCE_S = 20  # Of a person, before they write again.
SETTLE_S = 90
QUIET_S = 3


@dataclass(frozen=True)
class Plan:
    seed: int = 1
    messages: int = 1000
    threads: int = 100
    streaming: str = "edit"
    model_api: str = "responses"
    servers: int = 3
    workers: int = 2
    spared: int = 1  # Working processes of each role that no fault may take.
    think_s: float = 6.0
    fault_every_s: float = 3.0


@dataclass
class Report:
    findings: list[tuple[str, str]]
    faults: Counter
    explained: list[str]
    waits_s: list[float]
    seconds: float

    def __str__(self):
        found = dict.fromkeys((*KINDS, "crashed processes"), 0) | Counter(kind for kind, _ in self.findings)
        waits = f"median {median(self.waits_s or [0]):.1f} s, longest {max(self.waits_s or [0]):.1f} s"
        return "\n".join(
            [
                "Injected: " + ", ".join(f"{count} {kind}" for kind, count in sorted(self.faults.items())),
                f"{self.seconds:.0f} s, {len(self.waits_s)} answers begun, {len(self.explained)} explained",
                *(f"  {count} times: {words}" for words, count in Counter(self.explained).items()),
                f"Wait for an answer's first words: {waits}",
                "Found: " + ", ".join(f"{count} {kind}" for kind, count in found.items()),
                *(f"  {kind}: {place}" for kind, place in self.findings[:30]),
            ]
        )


async def run(plan, folder):
    async with open_cluster(folder, latency_s=0.04) as cluster:
        slack, model = cluster.slack, cluster.model
        cluster.options |= {
            "slack_streaming": plan.streaming,
            "model_api": plan.model_api,
            "model_stall_s": 4,
        }
        oracle = Oracle(Random(f"{plan.seed} model"), folder)
        model.respond, oracle.fault_rate = oracle.respond, 0.08
        fleet = {"servers": plan.servers, "workers": plan.workers, "spared": plan.spared}
        havoc = Havoc(cluster, Random(f"{plan.seed} havoc"), **fleet)
        await havoc.ready()
        began, done = time.monotonic(), asyncio.Event()
        threads = [{} for _ in range(plan.threads)]
        async with in_background(havoc.restart_the_dead()):
            slack.fault = havoc.slack_fault
            striking = asyncio.create_task(havoc.strike(plan.fault_every_s, done))
            await asyncio.gather(*(_talk(plan, slack, oracle, *thread) for thread in enumerate(threads)))
            done.set()
            await striking
            findings = await _settle(cluster, lambda: list(audit(slack, model, oracle, threads)))
        roots = [next(iter(thread.values())) for thread in threads if thread]
        waits_s = [_wait_s(slack, *question) for thread in threads for question in thread.items()]
        return Report(
            findings + [("crashed processes", log) for log in havoc.crashes],
            havoc.faults + oracle.faults,
            [" ".join(reply.notes) or reply.words for root in roots for reply in explanations(slack, root)],
            [wait_s for wait_s in waits_s if wait_s],
            time.monotonic() - began,
        )


async def _talk(plan, slack, oracle, index, questions):
    """One thread: a DM, or a channel's where people follow up with or without a mention."""
    random = Random(f"{plan.seed} thread {index}")
    user = f"U0P{index}"
    channel = f"D0P{index}" if index % 10 == 0 else f"C0ROOM{index % 7}"
    root = None
    await asyncio.sleep(random.uniform(0, plan.think_s))
    for number in range(index, plan.messages, plan.threads):
        id = f"q{number}"
        if tool := random.choices([None, "look_up", "pay"], [7, 1.5, 1.5])[0]:
            oracle.errands[id] = tool
        mention = f"<@{BOT}> " if not root or random.random() < 0.3 else ""
        question = await slack.say(f"{mention}{id}", channel=channel, thread=root and root.ts, user=user)
        questions[id] = question
        if root and random.random() < 0.25:  # An interjection.
            await asyncio.sleep(random.uniform(0, 2))
            continue
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_S if root else SETTLE_S):
                while not _wait_s(slack, id, question):  # noqa: ASYNC110
                    await asyncio.sleep(0.25)
        root = root or question
        await asyncio.sleep(random.uniform(0, 2 * plan.think_s))


def _wait_s(slack, id, question):
    thread = slack.threads[question.channel, question.thread]
    versions = (version for message in thread for version in message.versions)
    return next((at - question.at for at, words in versions if f"re_{id} " in words), None)


async def _settle(cluster, check):
    """The findings once the bot has been idle and clean for a while, or once it has had long enough."""
    clean_since = began = time.monotonic()
    while time.monotonic() - began < SETTLE_S and time.monotonic() - clean_since < QUIET_S:
        if check() or await cluster.stores.redis.exists(DUE):
            clean_since = time.monotonic()
        await asyncio.sleep(0.5)
    return check()
