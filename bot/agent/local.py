"""A conversation in memory, for using the agent from Python with neither Slack nor Redis."""

import asyncio
from collections.abc import Callable, Sequence

from bot.agent import loop
from bot.agent.items import TERMINAL, Conversation, Decision, Item, Message, Person, ToolCall, new_id
from bot.agent.model import Delta, Model, ModelError
from bot.agent.state import Call, State
from bot.agent.tool import CallContext, Tool, execute
from bot.agent.view import View

USER = Person(id="user", name="User")


class LocalChat:
    def __init__(
        self,
        model: Model,
        tools: Sequence[Tool] = (),
        *,
        approve: Callable[[ToolCall], bool] = lambda call: False,
        on_delta: Callable[[Delta], None] = lambda delta: None,
    ) -> None:
        self.agent = loop.Agent(model, {tool.spec.name: tool.spec for tool in tools})
        self.state = State(Conversation(TERMINAL, USER.id, new_id()))
        self._tools = {tool.spec.name: tool for tool in tools}
        self._approve, self._on_delta = approve, on_delta

    async def ask(self, text: str) -> str:
        """Run one turn and return its answer, or raise ModelError."""
        self.state.apply(Message(author=USER, text=text))
        turn = self.state.turn
        assert turn
        while not turn.ending:
            await loop.run(self.agent, self)
            for call in turn.open_calls:
                self.state.apply(Decision(call_id=call.id, approved=self._approve(call.request), by=USER))
        if turn.ending.outcome == "failed":
            raise ModelError(turn.ending.note)
        return View(turn).text

    async def read(self) -> State:
        return self.state

    async def append(self, items: Sequence[Item]) -> None:
        for item in items:
            self.state.apply(item)

    async def dispatch(self, calls: Sequence[Call]) -> None:
        runs = (execute(self._tools[c.request.name], c.request, CallContext(c.id, c.origin)) for c in calls)
        await self.append(await asyncio.gather(*runs))

    def show(self, delta: Delta) -> None:
        self._on_delta(delta)

    async def interruption(self) -> Sequence[Item]:
        return await asyncio.Future[Sequence[Item]]()  # Never: cancel `ask` instead.
