import pytest

from tests.scenarios.world import open_world


@pytest.fixture
async def unstarted(tmp_path):
    """For a test that has settings of its own to start with."""
    async with open_world(tmp_path) as world:
        yield world


@pytest.fixture
async def world(unstarted):
    return await unstarted.start()


@pytest.fixture
async def equipped(unstarted):
    """A world with the tools of own_tools.py."""
    return await unstarted.start(tool_modules=["tests.scenarios.own_tools"])
