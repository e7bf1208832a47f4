import pytest

from bot.errors import SetupError
from tests.fakes.model import FakeModel, fails
from tests.models.asking import ask


@pytest.fixture
def api():
    return None


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"openai_base_url": "https://api.openai.com/v1"}, "OPENAI_API_KEY"),
        ({"openai_base_url": "https://x.openai.azure.com/openai/v1/"}, "OPENAI_API_KEY"),
        ({"openai_base_url": "localhost:11434"}, "OPENAI_BASE_URL"),
        ({"openai_api_key": "sk-…"}, "OPENAI_API_KEY"),
        ({"fallback_models": "m", "fallback_base_url": "https://api.openai.com/v1"}, "FALLBACK_API_KEY"),
    ],
)
async def test_a_wrong_setting_is_named(connect, monkeypatch, options, named):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(SetupError, match=named):
        await connect(**options)


async def test_a_local_server_is_spoken_to_in_chat_completions(fake, model):
    await ask(model)
    assert "messages" in fake.requests[0].body


async def test_nothing_meant_for_the_primary_reaches_another_endpoint(fake, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "primary-key")
    monkeypatch.setenv("OPENAI_ORG_ID", "primary-org")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "api-key: primary-1\nauthorization: Bearer primary-2")
    fake.script(fails(401))
    async with FakeModel().serve() as spare:
        extra = {"user": "primary-body"}
        await ask(await connect(fallback_models="spare", fallback_base_url=spare.url, model_extra_body=extra))
    assert str(fake.requests[0]).count("primary") == 4
    assert "primary" not in str(spare.requests[0])


@pytest.mark.parametrize(("key", "used"), [(None, "Bearer first"), ("second", "Bearer second")])
async def test_a_fallback_on_the_same_endpoint_shares_the_key_unless_it_has_one(fake, connect, key, used):
    fake.script(fails(404))
    await ask(await connect(openai_api_key="first", fallback_models="spare", fallback_api_key=key))
    assert (fake.requests[1].model, fake.requests[1].headers["Authorization"]) == ("spare", used)


async def test_the_extra_body_is_merged_in(fake, connect):
    extra = {"temperature": 0, "reasoning": {"context": "all_turns"}}
    await ask(await connect(model_api="responses", model_extra_body=extra))
    body = fake.requests[0].body
    assert (body["temperature"], body["reasoning"]) == (0, {"summary": "auto", "context": "all_turns"})
