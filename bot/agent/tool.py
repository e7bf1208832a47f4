"""The contract of a tool: a typed function with its policy beside it. A call always yields one result."""

import asyncio
import inspect
import json
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, get_type_hints, overload

from pydantic import ConfigDict, ValidationError, create_model
from pydantic_core import to_json

from bot.agent.items import Origin, Record, Status, ToolCall, ToolResult
from bot.agent.text import clip

MAX_RESULT_CHARS = 16_000

# "unseen_url": needed unless the `url` argument stands verbatim in something that the model did not write.
# "recurring": needed if there is a `cron` argument.
Approval = Literal["never", "always", "unseen_url", "recurring"]

log = logging.getLogger(__name__)


class ToolSpec(Record):
    """All that a turn needs to know of a tool. The code itself lives in the workers."""

    name: str
    description: str
    parameters: dict[str, Any]
    strict: bool = True  # Whether the schema is ours, and so fit to be made strict.
    approval: Approval = "never"
    timeout_s: float = 30


@dataclass(frozen=True)
class CallContext:
    """Given to a tool that has a parameter of this type."""

    id: str
    origin: Origin
    progress: Callable[[str], None] = lambda text: None  # Each report replaces the last.


@dataclass(frozen=True)
class Output:
    """What a tool returns when text is not enough. The fields are those of ToolResult."""

    text: str
    notice: str = ""
    external: bool = False
    transient: bool = False


class ToolError(Exception):
    """A failure that the model is told of in these words."""

    def __init__(self, message: str, *, type: str = "tool_error", retryable: bool = False) -> None:
        super().__init__(message)
        self.type, self.retryable = type, retryable


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[[CallContext, dict[str, Any]], Awaitable[object]]
    repeatable: bool = False  # Whether a call may run again after a crash.


Function = Callable[..., object]


@overload
def tool(function: Function, /) -> Tool: ...
@overload
def tool(
    *, approval: bool | Approval = ..., repeatable: bool = ..., timeout_s: float = ...
) -> Callable[[Function], Tool]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    approval: bool | Approval = False,
    repeatable: bool = False,
    timeout_s: float = 30,
) -> Tool | Callable[[Function], Tool]:
    """Make a tool of a function, sync or async. Its signature and docstring become the schema."""

    def decorate(function: Function) -> Tool:
        parameters, run = _bind(function)
        spec = ToolSpec(
            name=function.__name__,
            description=inspect.getdoc(function) or "",
            parameters=parameters,
            approval=approval if isinstance(approval, str) else "always" if approval else "never",
            timeout_s=timeout_s,
        )
        return Tool(spec, run, repeatable)

    return decorate(function) if function else decorate


def _bind(function: Function) -> tuple[dict[str, Any], Callable[..., Awaitable[object]]]:
    hints = get_type_hints(function, include_extras=True)
    context_names = [name for name, hint in hints.items() if hint is CallContext]
    fields: dict[str, Any] = {
        name: (hints.get(name, str), ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in context_names
    }
    signature = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
    optional = {name for name, field in signature.model_fields.items() if not field.is_required()}

    async def run(context: CallContext, arguments: dict[str, Any]) -> object:
        # Under a strict schema, null is the model's only way to leave an argument out.
        given = {k: v for k, v in arguments.items() if v is not None or k not in optional}
        try:
            values = dict(signature.model_validate(given)) | dict.fromkeys(context_names, context)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            raise ToolError("; ".join(faults), type="invalid_arguments") from None
        if inspect.iscoroutinefunction(function):
            return await function(**values)
        return await asyncio.to_thread(function, **values)

    return signature.model_json_schema(), run


def parse_arguments(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON: {error}", type="invalid_arguments") from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object.", type="invalid_arguments")
    return arguments


async def execute(tool: Tool, call: ToolCall, context: CallContext) -> ToolResult:
    """Run a call. Nothing but cancellation gets out of here."""
    try:
        async with asyncio.timeout(tool.spec.timeout_s):
            value = await tool.run(context, parse_arguments(call))
        if not isinstance(value, Output):
            value = Output(value if isinstance(value, str) else to_json(value, fallback=str).decode())
    except ToolError as error:
        return failure(call, error)
    except TimeoutError:
        message = f"The tool did not finish within {tool.spec.timeout_s:g} s."
        if tool.repeatable:
            return failure(call, ToolError(message, type="timeout", retryable=True))
        return failure(call, ToolError(f"{message} It may still take effect.", type="timeout"), "unknown")
    except (Exception, SystemExit) as error:
        log.exception("tool %s raised", call.name)
        return failure(call, ToolError(str(error), type=type(error).__name__))
    return ToolResult(
        call_id=call.id, status="ok", **vars(value) | {"text": clip(value.text, MAX_RESULT_CHARS)}
    )


def failure(call: ToolCall, error: ToolError, status: Status = "failed") -> ToolResult:
    details = {"type": error.type, "message": clip(str(error), 2000), "retryable": error.retryable}
    return ToolResult(call_id=call.id, status=status, text=to_json({"error": details}).decode())


def unknown_tool(call: ToolCall) -> ToolResult:
    return failure(call, ToolError(f"There is no tool named {call.name!r}.", type="unknown_tool"))
