"""What to do next, as a pure function of the state. No turn ends while a call lacks its result."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.agent.approval import needs_approval
from bot.agent.compaction import Cut, choose_cut
from bot.agent.items import ApprovalAsked, Dispatched, Item, Status, ToolResult, TurnEnded
from bot.agent.state import Call, State, Turn
from bot.agent.tool import ToolError, ToolSpec, failure, parse_arguments, unknown_tool

MAX_CALLS_PER_STEP = 32


@dataclass(frozen=True)
class Limits:
    model_steps: int = 25
    context_tokens: int = 100_000
    approval_s: float = 3600
    queue_s: float = 60  # How long a call may wait for a worker, beyond its own time-out.


@dataclass(frozen=True)
class AskModel:
    may_call: bool


@dataclass(frozen=True)
class Compact:
    cut: Cut


@dataclass(frozen=True)
class Dispatch:
    calls: list[Call]
    marks: list[Dispatched]


@dataclass(frozen=True)
class Settle:
    """Record what follows without the model or a tool: approvals to ask, refusals, the turn's end."""

    items: list[Item]


@dataclass(frozen=True)
class Wait:
    until: datetime | None = None


Step = AskModel | Compact | Dispatch | Settle | Wait


def next_step(state: State, tools: Mapping[str, ToolSpec], limits: Limits, now: datetime) -> Step:
    turn = state.turn
    if not turn:
        return Wait()
    if turn.stop or turn.withdrawn:
        return Settle(end_early(turn, _interrupted(turn)))
    calls = turn.open_calls
    verdicts = [_refusal(call, index, tools, now) for index, call in enumerate(calls)]
    if refusals := [verdict for verdict in verdicts if verdict]:
        return Settle([*refusals])
    fresh = [call for call in calls if not (call.approval or call.dispatch)]
    if risky := [call for call in fresh if needs_approval(tools[call.request.name], call.request, state)]:
        deadline = now + timedelta(seconds=limits.approval_s)
        return Settle([ApprovalAsked(call_id=call.id, deadline=deadline) for call in risky])
    if ready := [call for call in calls if not (call.dispatch or call.awaits_decision)]:
        return Dispatch(ready, [_mark(call, tools[call.request.name], limits, now) for call in ready])
    if calls:
        return Wait(until=min(call.deadline for call in calls if call.deadline))
    if cut := choose_cut(state, limits.context_tokens):
        return Compact(cut)
    return AskModel(may_call=len(turn.replies) + 1 < limits.model_steps)


def end_early(turn: Turn, ending: TurnEnded) -> list[Item]:
    reason = "The turn was stopped. If the call had started, part of it may have taken effect."
    return [*(_closed(call, "cancelled", reason) for call in turn.open_calls), ending]


def _interrupted(turn: Turn) -> TurnEnded:
    """Someone else's question that was waiting behind this turn still gets its answer."""
    done_with = (turn.stop.by, turn.asker.id) if turn.stop else ()
    carried = tuple(one.id for one in turn.unheard if not one.deleted and one.author.id not in done_with)
    return TurnEnded(outcome="stopped" if turn.stop else "withdrawn", carried=carried)


def _refusal(call: Call, index: int, tools: Mapping[str, ToolSpec], now: datetime) -> ToolResult | None:
    """The result of a call that will not get one from a worker."""
    overdue = call.deadline and call.deadline <= now
    if call.dispatch:
        return (
            _closed(call, "unknown", "No worker reported back. It may or may not have run.")
            if overdue
            else None
        )
    if call.decision and not call.decision.approved:
        return _closed(call, "denied", f"{call.decision.by.name} denied this call. Do not try it again.")
    if call.superseded:
        return _closed(call, "cancelled", "Not run: the asker wrote a new message instead of approving.")
    if overdue:
        return _closed(call, "denied", "Not run: nobody approved it in time.")
    if call.request.name not in tools:
        return unknown_tool(call.request)
    if index >= MAX_CALLS_PER_STEP:
        return _closed(call, "failed", f"Not run: at most {MAX_CALLS_PER_STEP} calls can be made at once.")
    try:
        parse_arguments(call.request)
    except ToolError as error:
        return failure(call.request, error)
    return None


def _closed(call: Call, status: Status, message: str) -> ToolResult:
    return failure(call.request, ToolError(message, type=status), status)


def _mark(call: Call, spec: ToolSpec, limits: Limits, now: datetime) -> Dispatched:
    return Dispatched(call_id=call.id, deadline=now + timedelta(seconds=spec.timeout_s + limits.queue_s))
