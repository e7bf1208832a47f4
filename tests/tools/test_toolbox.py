import re
import sys
from pathlib import Path

import pytest

from bot.agent.tool import tool
from bot.errors import SetupError
from tests.tools.calling import text, toolbox

DOCS = Path(__file__).parents[2] / "docs/tools.md"


@tool
def remember(fact: str) -> str:
    """Keep a fact."""
    return fact


@pytest.fixture(autouse=True)
def in_a_directory_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.mark.parametrize(
    ("chosen", "names"),
    [
        ("remember, get_*", ["get_current_time", "get_public_holidays", "remember"]),
        ("run_python search_slack", ["run_python"]),
        ("none", []),
    ],
)
async def test_only_the_chosen_tools_are_offered_or_started(tmp_path, chosen, names):
    async with toolbox(tmp_path, [remember], tools=chosen) as box:
        assert (list(box.tools), box.off, box.sandbox) == (names, {}, None)
    assert not (tmp_path / "sandbox").exists()


async def test_the_operator_sets_approval_and_requiring_it_wins(tmp_path):
    async with toolbox(tmp_path, require_approval="run_*", skip_approval="run_python fetch_url") as box:
        assert (box.tools["run_python"].spec.approval, box.tools["fetch_url"].spec.approval) == (
            "always",
            "never",
        )


@pytest.mark.parametrize("setting", ["tools", "require_approval", "skip_approval"])
async def test_a_misspelt_name_is_an_error(tmp_path, setting):
    with pytest.raises(SetupError, match=f"^{setting.upper()}: .*'fetch_ulr'. Did you mean fetch_url"):
        async with toolbox(tmp_path, **{setting: "fetch_ulr"}):
            pass


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the platform is the cause.")
@pytest.mark.parametrize(
    ("script", "said"), [(None, "Install bubblewrap"), ("echo no userns; exit 1", "no userns")]
)
async def test_without_a_sandbox_bash_is_off_and_the_cause_is_given(tmp_path, monkeypatch, script, said):
    if script:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    async with toolbox(tmp_path) as box:
        assert "bash" not in box.tools
        assert said in box.off["bash"]


async def test_the_host_shell_runs_here_without_secrets_and_always_asks(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hunter2")
    monkeypatch.setenv("EDITOR", "vi")
    async with toolbox(tmp_path, host_shell=True, skip_approval="*") as box:
        bash = box.tools["bash"]
        assert (bash.spec.approval, box.sandbox) == ("always", None)
        assert "no sandbox" in bash.spec.description
        said = await text(bash, command="sleep 600 & pwd; echo $EDITOR$OPENAI_API_KEY")
        assert said == f"Exit code 0\n{tmp_path}\nvi\n"


@pytest.mark.parametrize("source", ["team_tools", "./team_tools.py"])
async def test_the_example_in_the_docs_works(tmp_path, source):
    (tmp_path / "team_tools.py").write_text(re.search(r"(?s)```python\n(.*?)```", DOCS.read_text())[1])
    async with toolbox(tmp_path, tool_modules=source, tools="who_is_on_call") as box:
        assert await text(box.tools["who_is_on_call"], team="payments") == "Ada"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (None, "FileNotFoundError"),
        ("\nraise ValueError('two\\nlines')", r"ValueError: two lines at .*mine.py:2"),
        ("def (", "SyntaxError"),
        ("def plain(): ...", "has no tools"),
        ("@tool\ndef run_python(): ...", "two tools named 'run_python'"),
        ("@tool\ndef bash(): ...", "two tools named 'bash'"),
        ("@tool\ndef café(): ...", "refuse the name"),
    ],
)
async def test_a_faulty_module_is_named_in_one_line(tmp_path, code, said):
    if code:
        (tmp_path / "mine.py").write_text(("from bot.agent.tool import tool\n" if "@" in code else "") + code)
    with pytest.raises(SetupError, match=f"^TOOL_MODULES: .*{said}.*$"):
        async with toolbox(tmp_path, tool_modules="mine.py"):
            pass
