import pytest

from bot.tools import python
from bot.tools.python import run_python
from tests.tools.calling import error, text


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("2**100", f"{2**100}\n"),
        ("print('é'); (1 +\n 2)  # sum", "é\n3\n"),
        ("(1 + 2) * 3, 4", "(9, 4)\n"),
        ("from decimal import Decimal\nprint(Decimal('0.1') + Decimal('0.2'))", "0.3\n"),
        ("from datetime import date\n(date(2027, 1, 1) - date(2026, 1, 1)).days", "365\n"),
        ("import math, statistics, re, json, csv, random", "The code ran and printed nothing."),
    ],
)
async def test_it_returns_what_was_printed_and_the_last_expression(code, output):
    assert await text(run_python, code=code) == output


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("print('so far')\n1 / 0", "so far"),
        ("x = 1\n1 / 0", "line 2"),
        ("def (", "SyntaxError"),
        ("while True: pass", "TimeoutError"),
        ("'x' * 10**10", "MemoryError"),
        ("while True: print('x' * 100_000)", "MemoryError"),
        ("a = 'x' * 10**6\nfor i in range(60): a = [a, a]\na", "MemoryError"),
        ("import socket", "ModuleNotFoundError"),
    ],
)
async def test_faults_and_runaway_code_are_reported(code, said, monkeypatch):
    if code.startswith("while"):
        monkeypatch.setattr(python, "MAX_SECONDS", 0.3)
    failure = await error(run_python, code=code)
    assert failure["type"] == "python_error"
    assert said in failure["message"]


async def test_files_and_the_environment_are_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    (tmp_path / "key").write_text("hunter2")
    for code in (f"open('{tmp_path}/key').read()", "import os\nos.environ['OPENAI_API_KEY']"):
        assert "hunter2" not in (await error(run_python, code=code))["message"]
