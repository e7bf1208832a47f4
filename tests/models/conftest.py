from contextlib import AsyncExitStack

import pytest

from bot.config import Settings
from bot.models.connect import open_models
from tests.fakes.model import FakeModel


@pytest.fixture(params=["responses", "chat"])
def api(request):
    return request.param


@pytest.fixture
async def fake():
    async with FakeModel().serve() as server:
        yield server
    assert server.rejected == []


@pytest.fixture
async def connect(fake, api):
    """Open a model on the fake, with two retries and no waiting between them."""
    async with AsyncExitStack() as stack:

        async def connect(name="main", delays_s=(0, 0), **options):
            settings = Settings(**{"openai_base_url": fake.url, "model_api": api} | options)
            return (await stack.enter_async_context(open_models(settings, delays_s)))(name)

        yield connect


@pytest.fixture
async def model(connect):
    return await connect()
