"""Shorthands for putting a request to a model."""

from bot.agent.items import Attachment, Conversation, ModelReply, Origin, Person, ToolResult
from bot.agent.model import DraftDiscarded, Request, TextDelta, ThinkingDelta, UserText

ORIGIN = Origin(conversation=Conversation("T1", "C1", "1.0"), asker=Person(id="U1", name="Ada"))
HELLO = UserText("Hello")
PICTURE = UserText("Look", (Attachment(id="F1", name="a.png", image_type="image/png"),))


def request(*history, **options):
    return Request(ORIGIN, "Be brief.", history or [HELLO], **options)


async def events(model, *history, **options):
    return [event async for event in model.stream(request(*history, **options))]


async def ask(model, *history, **options):
    """The reply as it comes back from storage. Its text is what a reader was shown."""
    *deltas, reply = await events(model, *history, **options)
    shown = ""
    for delta in deltas:
        shown = "" if isinstance(delta, DraftDiscarded) else shown + delta.text * isinstance(delta, TextDelta)
    assert shown == reply.text
    return ModelReply.model_validate_json(reply.model_dump_json())


def thinking(events):
    return "".join(event.text for event in events if isinstance(event, ThinkingDelta))


def answered(reply):
    return [
        reply,
        *(ToolResult(call_id=call.id, status="ok", text=f"{call.name} ran") for call in reply.calls),
    ]


def called(reply):
    return [(call.name, call.arguments) for call in reply.calls]
