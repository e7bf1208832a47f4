"""The `bash` tool. It runs in the sandbox, or on the host if a person asked for that: never as a fallback."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from bot.agent.text import clip
from bot.agent.tool import CallContext, Tool, ToolError, tool
from bot.tools.process import Finished, run_process
from bot.tools.sandbox import Limits, Sandbox

GRACE_S = 40  # The command's own limit comes first, since that one reports what was printed.
Command = Annotated[str, Field(description="A bash command", max_length=30_000, pattern=r"^[^\x00]*$")]


def sandboxed_bash(sandbox: Sandbox) -> Tool:
    limits = sandbox.limits

    @tool(approval=True, timeout_s=limits.time_s + GRACE_S)
    async def bash(call: CallContext, command: Command) -> str:
        return _report(await sandbox.run(call.origin.conversation, command, call.progress))

    return _described(
        bash,
        "Run a command in this conversation's Linux sandbox, and get its exit code and output. It starts in "
        "/work, whose files last between calls; processes and variables do not. Files that people attached "
        f"are in /work/files, read-only. The system is read-only, {'with' if sandbox.network else 'without'} "
        f"network access. Limits: {limits.time_s:g} s, {limits.memory_bytes >> 20} MB of memory, "
        f"{limits.disk_bytes >> 20} MB of files.",
    )


def host_bash(secrets: Collection[str]) -> Tool:
    @tool(approval=True, timeout_s=Limits.time_s + GRACE_S)
    async def bash(call: CallContext, command: Command) -> str:
        env = {name: value for name, value in os.environ.items() if value not in secrets}
        return _report(
            await run_process(
                ["bash", "-c", command], env=env, timeout_s=Limits.time_s, progress=call.progress
            )
        )

    return _described(
        bash,
        "Run a command on the user's own machine, with no sandbox, and get its exit code and output. "
        f"It starts in {Path.cwd()} and can change their real files. The user approves each command. "
        f"Processes and variables do not last between calls. Limit: {Limits.time_s:g} s.",
    )


def _described(bash: Tool, description: str) -> Tool:
    return replace(bash, spec=bash.spec.model_copy(update={"description": description}))


def _report(finished: Finished) -> str:
    if finished.limit_passed:
        message = f"Killed at the limit of {finished.limit_passed}. Output:\n{clip(finished.text, 1500)}"
        raise ToolError(message, type="limit_exceeded")
    return f"Exit code {finished.exit_code}\n{finished.text}"
