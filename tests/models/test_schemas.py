from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, Field

from bot.agent.tool import ToolSpec, tool
from tests.models.asking import ask


class Place(BaseModel):
    title: str
    floor: int = 0


@pytest.fixture
def api():
    return "responses"


async def sent(fake, model, spec):
    await ask(model, tools=[spec])
    return fake.requests[-1].functions[0]


async def test_optional_arguments_become_nullable_and_titles_go(fake, model):
    @tool
    def book(
        place: Annotated[Place, Field(description="Where")],
        title: str | None = None,
        size: Literal["s", "l"] = "s",
    ): ...

    before = book.spec.model_dump()
    function = await sent(fake, model, book.spec)
    assert function["strict"]
    assert function["parameters"]["properties"] == {
        "place": {"anyOf": [{"$ref": "#/$defs/Place"}], "description": "Where"},
        "title": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "size": {
            "anyOf": [{"type": "string", "enum": ["s", "l"]}, {"type": "null"}],
            "description": '(default: "s")',
        },
    }
    assert book.spec.model_dump() == before


@pytest.mark.parametrize("hint", [dict[str, int], dict, Any, list, tuple[int, str], set[int]])
async def test_a_schema_that_strictness_would_change_is_sent_loose(fake, model, hint):
    @tool
    def take(value: hint): ...

    assert (await sent(fake, model, take.spec))["strict"] is False


async def test_a_foreign_schema_is_sent_loose_and_complete(fake, model):
    function = await sent(fake, model, ToolSpec(name="x", description="", parameters={}, strict=False))
    assert (function["strict"], function["parameters"]) == (False, {"type": "object", "properties": {}})
