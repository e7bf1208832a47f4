import json

import pytest

from tests.fakes.model import calls, says


@pytest.mark.parametrize("api", ["responses", "chat"])
async def test_a_tool_answers_and_a_follow_up_is_understood(unstarted, api):
    world = await unstarted.start(model_api=api)
    world.model.script(
        calls("get_public_holidays", year="2026", country_code="fr"),
        says("Easter Monday."),
        says("Showa Day."),
    )

    question = await world.mention("what is the next public holiday in France?")
    assert await world.answer(question) == ["Easter Monday."]
    assert await world.answer(await world.reply(question, "and in Japan?")) == ["Showa Day."]

    last = world.model.requests[-1]
    assert "2026-04-06" in json.dumps(last.results)
    assert last.assistant_texts == ["Easter Monday."]
    assert "and in Japan?" in last.user_texts[-1]
    assert not question.reactions
