import pytest

from tests.cli.commands import open_machine


@pytest.fixture
async def machine(tmp_path):
    async with open_machine(tmp_path) as machine:
        yield machine
