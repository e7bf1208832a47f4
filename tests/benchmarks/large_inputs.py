"""Time and memory for a long thread and a large file: `python -m tests.benchmarks.large_inputs`."""

import asyncio
import io
import random
from contextlib import suppress
from statistics import median

import psutil
import uvloop
from openpyxl import Workbook

from tests.benchmarks import report
from tests.benchmarks.stage import BOTS, open_stage

REPEATS = 3
REPLIES = 5000
FILE_BYTES = 20_000_000
XLSX_ROWS = 400_000  # About 20 MB.


def rows():
    numbers = random.Random(0)
    while True:
        yield [f"Café {numbers.randrange(10**6)}", *(numbers.randrange(10**7) / 100 for _ in range(5))]


def csv_file():
    data, source = bytearray(), rows()
    while len(data) < FILE_BYTES:
        data += f"{','.join(map(str, next(source)))}\n".encode()
    return bytes(data)


def xlsx_file():
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for _, row in zip(range(XLSX_ROWS), rows(), strict=False):
        sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def long_thread(slack):
    root = slack.add("The incident", ago_s=REPLIES + 1)
    for number in range(REPLIES):
        author = f"U0P{number % 20}"
        slack.add(
            f"Reply {number}. " + "Some words. " * 15, thread=root.ts, user=author, ago_s=REPLIES - number
        )
    return {"thread": root.ts}


def with_file(name, data):
    return lambda slack: {"files": [slack.file(name, data, "application/octet-stream")]}


async def once(prepare):
    """In a fresh bot. Memory is that of all its processes and Redis, sampled every 20 ms."""
    async with open_stage(BOTS["one"]) as stage:
        options, asked = prepare(stage.slack), len(stage.model.requests)
        idle_mb = peak_mb = stage.megabytes()
        question = await stage.mention("Summarise this", **options)
        while not stage.slack.replies(question):
            with suppress(psutil.NoSuchProcess):
                peak_mb = max(peak_mb, await asyncio.to_thread(stage.megabytes))
            await asyncio.sleep(0.02)
        request = stage.model.requests[asked]
        assert "unreadable=" not in request.user_texts[-1], request.user_texts[-1]
        return {
            "Message to model request, ms": 1000 * (request.at - question.at),
            "Idle memory, MB": idle_mb,
            "Peak memory, MB": peak_mb,
            "Thread reads": stage.slack.count("conversations.replies"),
        }


async def main():
    inputs = {"A new question": lambda slack: {}, f"A thread of {REPLIES:,} replies": long_thread}
    for name, data in ("rows.csv", csv_file()), ("rows.xlsx", xlsx_file()):
        inputs[f"{name}, {len(data) / 1e6:.1f} MB"] = with_file(name, data)
    table = []
    for label, prepare in inputs.items():
        runs = [await once(prepare) for _ in range(REPEATS)]
        table.append({"Input": label} | {name: median(run[name] for run in runs) for name in runs[0]})
    print(report.table(table))


if __name__ == "__main__":
    uvloop.run(main())
