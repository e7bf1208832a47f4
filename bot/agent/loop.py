"""The agent loop: read the state, take its next step, record what happened."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Protocol

from bot.agent import compaction, prompt
from bot.agent.items import Item, ModelReply, Overflowed, TurnEnded, now
from bot.agent.model import ContextOverflow, Delta, Model, ModelError, Request
from bot.agent.state import Call, State
from bot.agent.steps import AskModel, Compact, Dispatch, Limits, Settle, Wait, next_step
from bot.agent.tool import ToolSpec

MAX_OVERFLOWS = 4


@dataclass(frozen=True)
class Agent:
    model: Model
    tools: Mapping[str, ToolSpec] = field(default_factory=dict)
    instructions: str = prompt.INSTRUCTIONS
    limits: Limits = field(default_factory=Limits)


class Host(Protocol):
    """Where a conversation lives."""

    async def read(self) -> State:
        """Take in new input, though none past a stop, and return the state."""

    async def append(self, items: Sequence[Item]) -> None:
        """Add these to the log, all or none."""

    async def dispatch(self, calls: Sequence[Call]) -> None:
        """Start the calls. Their results come back as input."""

    def show(self, delta: Delta) -> None: ...

    async def interruption(self) -> Sequence[Item]:
        """Return when the model should be cut short, with what to keep of its draft."""


async def run(agent: Agent, host: Host) -> Wait:
    """Take steps until the turn has ended or has to wait for a tool or a person."""
    while True:
        state = await host.read()
        turn = state.turn
        match next_step(state, agent.tools, agent.limits, now()):
            case AskModel() | Compact() as step:
                await host.append(await _unless_interrupted(agent, host, state, step))
            case Dispatch(calls, marks):
                await host.dispatch(calls)  # Before the marks: after a crash, twice is safe and never is not.
                await host.append(marks)
            case Settle(items):
                await host.append(items)
            case Wait() as wait:
                return wait
        if state.turn is not turn:
            return Wait()


async def _unless_interrupted(
    agent: Agent, host: Host, state: State, step: AskModel | Compact
) -> Sequence[Item]:
    work = asyncio.create_task(_consult(agent, host, state, step))
    interruption = asyncio.create_task(host.interruption())
    try:
        await asyncio.wait((work, interruption), return_when=asyncio.FIRST_COMPLETED)
        return (work if work.done() else interruption).result()
    finally:
        work.cancel()
        interruption.cancel()


async def _consult(agent: Agent, host: Host, state: State, step: AskModel | Compact) -> list[Item]:
    try:
        if isinstance(step, Compact):
            request = compaction.summary_request(state, step.cut)
            summary = await _complete(agent.model, request, lambda delta: None)
            return [compaction.summary_item(state, step.cut, summary.text)]
        history = prompt.history(state) + ([] if step.may_call else [prompt.LAST_STEP])
        request = Request(state.origin, agent.instructions, history, [*agent.tools.values()], step.may_call)
        return _conclude(await _complete(agent.model, request, host.show), step.may_call)
    except ModelError as error:
        if isinstance(error, ContextOverflow) and state.turn and len(state.turn.overflows) < MAX_OVERFLOWS:
            refused = step.cut.max_tokens if isinstance(step, Compact) else compaction.context_tokens(state)
            return [Overflowed(tokens=refused)]
        return [TurnEnded(outcome="failed", note=str(error))]


async def _complete(model: Model, request: Request, show: Callable[[Delta], None]) -> ModelReply:
    reply = None
    async with aclosing(model.stream(request)) as events:
        async for event in events:
            if isinstance(event, ModelReply):
                reply = event
            else:
                show(event)
    if not reply:
        raise ModelError("The model's answer broke off. Please ask again.")
    if not (reply.text.strip() or reply.calls):
        raise ModelError("The model gave an empty answer. Please ask again.")
    return reply


def _conclude(reply: ModelReply, may_call: bool) -> list[Item]:
    if reply.calls and may_call:
        return [reply]
    if reply.calls:  # Some servers ignore the request for none.
        note = "I reached my limit of steps before I could finish. Ask me to go on."
        return [
            reply.model_copy(update={"calls": (), "native": None}),
            TurnEnded(outcome="answered", note=note),
        ]
    note = "The model cut this answer short. Ask me to go on." if reply.truncated else ""
    return [reply, TurnEnded(outcome="answered", note=note)]
