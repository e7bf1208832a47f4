async def test_with_no_terminal_what_is_missing_is_printed(machine):
    code, output, errors = await machine.run("serve")
    assert (code, output, errors.count("\n")) == (1, "", 1)
    assert errors.startswith("SLACK_BOT_TOKEN, SLACK_APP_TOKEN: not set. Run `threadbot setup`")

    code, _, errors = await machine.run("setup")
    assert code == 1 and "needs a terminal" in errors


async def test_help_loads_no_heavy_library(machine):
    machine.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    code, output, imports = await machine.run("--help")
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert code == 0 and "doctor" in output and "typer" in loaded
    assert not loaded & {"aiohttp", "asyncio", "openai", "pydantic", "redis", "rich", "slack_sdk"}
