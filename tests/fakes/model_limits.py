"""What providers refuse in a request."""

import itertools
import json
import re


def parts(entry):
    content = entry.get("content") or []
    return [{"text": content}] if isinstance(content, str) else content


def answered(entry):
    return entry["call_id"] if entry.get("type") == "function_call_output" else entry.get("tool_call_id")


def faults(asked):
    if "tool_choice" in asked.body and not asked.body.get("tools"):
        yield "tool_choice without tools"
    if len(asked.body.get("prompt_cache_key", "")) > 64:
        yield "prompt_cache_key is too long"
    for function in asked.functions:
        if not re.fullmatch(r"[\w-]{1,64}", function["name"], re.ASCII):
            yield f"invalid tool name {function['name']!r}"
        if function.get("strict"):
            yield from _schema_faults(function["parameters"])
    if len(set(asked.tool_names)) < len(asked.tool_names):
        yield "duplicate tool name"
    yield from _call_faults(asked.entries)
    if "input" in asked.body:
        yield from _reasoning_faults(asked.entries)


def _call_faults(entries):
    seen, awaited = set(), set()
    for entry in entries:
        if id := answered(entry):
            if id not in awaited:
                yield f"result {id} answers no open call"
            awaited.discard(id)
        elif awaited and (entry.get("role") == "user" or "type" not in entry):
            yield f"calls without results: {sorted(awaited)}"
        made = [(call["id"], call["function"]) for call in entry.get("tool_calls", [])]
        for id, function in [(entry["call_id"], entry)] if entry.get("type") == "function_call" else made:
            if id in seen or not 0 < len(id) <= 64:
                yield f"duplicate or invalid call id {id!r}"
            if not re.fullmatch(r"[\w-]{1,64}", function["name"], re.ASCII):
                yield f"call {id} has an invalid name"
            try:
                json.loads(function["arguments"])
            except ValueError:
                yield f"the arguments of {id} are not JSON"
            seen.add(id)
            awaited.add(id)
    if awaited:
        yield f"calls without results: {sorted(awaited)}"


def _reasoning_faults(entries):
    for entry, following in itertools.pairwise([*entries, {"role": "user"}]):
        if entry.get("role") == "assistant" and "type" not in entry:
            yield "assistant item without a type"
        if entry.get("type") == "reasoning":
            if "id" in entry and not entry.get("encrypted_content"):
                yield f"reasoning item {entry['id']} not found"
            if following.get("role") == "user":
                yield "reasoning item without its following item"
        _, _, needed = following.get("id", "").partition("_after_")
        if needed and entry.get("id") != needed:
            yield f"item {following['id']} without its reasoning item"


def _schema_faults(schema):
    if not {"type", "anyOf", "$ref"} & schema.keys() or {"oneOf", "allOf"} & schema.keys():
        yield "strict schema: each node needs type, anyOf or $ref"
    if "$ref" in schema and len(schema) > 1:
        yield "strict schema: $ref has siblings"
    properties = schema.get("properties", {})
    if schema.get("type") == "object":
        if schema.get("additionalProperties") is not False:
            yield "strict schema: additionalProperties must be false"
        if set(schema.get("required", [])) != set(properties):
            yield "strict schema: every property must be required"
    items = [schema.get("items", {})] if schema.get("type") == "array" else []
    for child in [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", []), *items]:
        yield from _schema_faults(child)
