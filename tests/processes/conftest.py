import pytest

from tests.processes.cluster import open_cluster


@pytest.fixture
async def cluster(tmp_path):
    async with open_cluster(tmp_path) as cluster:
        yield cluster
        assert not cluster.model.rejected, "a provider would have refused a history"
