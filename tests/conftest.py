import gc

import pytest

from bot.config import Settings


@pytest.fixture(autouse=True)
def no_settings_from_this_machine(monkeypatch):
    for name in Settings.model_fields:
        monkeypatch.delenv(name.upper(), raising=False)


def pytest_collection_finish():
    """Scanning the imported libraries for garbage would take a good part of the run."""
    gc.freeze()
    gc.set_threshold(50_000)
