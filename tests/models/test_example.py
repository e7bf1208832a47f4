import asyncio
import re
from pathlib import Path

from tests.fakes.model import calls, says

PAGE = Path(__file__).parents[2] / "docs" / "library.md"


async def test_the_example_in_the_docs_runs(fake, api, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", fake.url)
    monkeypatch.setenv("MODEL_API", api)
    fake.script(calls("stock", product="kettle"), says("We have 12."), says("None."))
    code = re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    await asyncio.to_thread(exec, code, {})
    assert capsys.readouterr().out == "We have 12.\nNone.\n"
    assert fake.requests[-1].results == ["12"]
