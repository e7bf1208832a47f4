"""Whatever arrives, in whatever order, and wherever the process dies: each call gets exactly one result."""

import asyncio
import random
from collections import Counter
from datetime import timedelta

import pytest

from bot.agent import loop
from bot.agent.items import (
    ApprovalAsked,
    Conversation,
    Decision,
    Dispatched,
    Message,
    ModelReply,
    Person,
    Stop,
    Summary,
    ToolCall,
    ToolResult,
    now,
)
from bot.agent.model import ContextOverflow, ModelError, TextDelta
from bot.agent.state import State
from bot.agent.steps import Limits
from bot.agent.tool import ToolSpec

PEOPLE = [Person(id="U1", name="Ann"), Person(id="U2", name="Bob")]
TOOLS = {
    "safe": ToolSpec(name="safe", description="", parameters={}),
    "risky": ToolSpec(name="risky", description="", parameters={}, approval="always"),
}


class Crash(Exception):
    pass


class Simulation:
    """The loop's host and its model, both driven by dice."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.log, self.inbox, self.running = [], [], []
        self.calm = False
        self.resume()

    def resume(self):
        """As a new lease holder would: from the last summary on."""
        start = next((item.resume_at for item in reversed(self.log) if isinstance(item, Summary)), 0)
        self.state = State(Conversation("T", "C", "1"), self.log[start:], start)

    def maybe(self, chance):
        return not self.calm and self.dice.random() < chance

    def disturb(self):
        person, calls = self.dice.choice(PEOPLE), self.state.turn.open_calls if self.state.turn else []
        if self.maybe(0.25):
            self.inbox.append(Message(author=person, text="word " * 60, addressed=self.maybe(0.8)))
        if self.maybe(0.05):
            self.inbox.append(Stop(by=person.id))
        if self.running and self.maybe(0.25):  # Possibly late, or for the second time.
            self.inbox.append(
                ToolResult(call_id=self.dice.choice(self.running[-4:]), status="ok", text="x" * 400)
            )
        if calls and self.maybe(0.25):
            self.inbox.append(
                Decision(call_id=self.dice.choice(calls).id, approved=self.maybe(0.7), by=person)
            )

    def crash_point(self):
        self.disturb()
        if self.maybe(0.05):
            raise Crash

    def let_deadlines_pass(self):
        past = {"deadline": now() - timedelta(seconds=1)}
        timed = ApprovalAsked | Dispatched
        self.log = [item.model_copy(update=past) if isinstance(item, timed) else item for item in self.log]

    async def read(self):
        while self.inbox and not (self.state.turn and self.state.turn.stop):
            entry = self.inbox[0]
            await self.append(
                [] if isinstance(entry, ToolResult) and not self.state.open_call(entry.call_id) else [entry]
            )
            self.inbox.pop(0)
        return self.state

    async def append(self, items):
        self.crash_point()
        self.log += items
        for item in items:
            self.state.apply(item)

    async def dispatch(self, calls):
        for call in calls:
            assert call.request.name == "safe" or call.decision.approved
            self.running.append(call.id)
            self.crash_point()

    def show(self, delta):
        pass

    async def interruption(self):
        if not any(isinstance(entry, Stop) for entry in self.inbox):
            await asyncio.Future()
        return [ModelReply(text="half")]

    async def stream(self, request):
        assert_acceptable(request.history)
        yield TextDelta("half")
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        if self.maybe(0.1):
            raise self.dice.choice([ContextOverflow(), ModelError("No.")])
        count = self.dice.randint(1, 3) if request.tools and self.maybe(0.6) else 0
        names = self.dice.choices(["safe", "safe", "risky", "absent"], k=count)
        calls = tuple(ToolCall(name=name, arguments="{" if self.maybe(0.1) else "{}") for name in names)
        yield ModelReply(text="Done.", calls=calls)

    async def wake(self):
        self.resume()
        agent = loop.Agent(self, TOOLS, limits=Limits(model_steps=6, context_tokens=800))
        try:
            await loop.run(agent, self)
        except Crash:
            return


def assert_acceptable(history):
    awaited = set()
    for entry in history:
        if isinstance(entry, ToolResult):
            awaited.remove(entry.call_id)
        else:
            assert not awaited
            awaited = {call.id for call in getattr(entry, "calls", ())}
    assert not awaited


@pytest.mark.parametrize("seeds", [range(start, start + 40) for start in (0, 40, 80)])
async def test_each_call_has_exactly_one_result_and_each_question_an_ending(seeds):
    statuses = set()
    for seed in seeds:
        simulation = Simulation(seed)
        for _ in range(40):
            simulation.disturb()
            if simulation.maybe(0.2):
                simulation.let_deadlines_pass()
            await simulation.wake()
        simulation.calm = True
        while simulation.inbox or simulation.state.turn:
            simulation.let_deadlines_pass()
            await simulation.wake()

        log = simulation.log
        calls = [call.id for item in log if isinstance(item, ModelReply) for call in item.calls]
        results = [item for item in log if isinstance(item, ToolResult)]
        assert Counter(result.call_id for result in results) == Counter(calls), seed
        turns = State(simulation.state.conversation, log).turns.values()
        asked = Counter(item.id for item in log if isinstance(item, Message) and item.addressed)
        assert (
            Counter(question.id for turn in turns if turn.ending for question in turn.questions) == asked
        ), seed
        statuses |= {result.status for result in results}
    assert statuses == {"ok", "failed", "denied", "cancelled", "unknown"}
