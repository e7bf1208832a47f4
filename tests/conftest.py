import pytest

from bot.config import Settings


@pytest.fixture(autouse=True)
def no_settings_from_this_machine(monkeypatch):
    for name in Settings.model_fields:
        monkeypatch.delenv(name.upper(), raising=False)
