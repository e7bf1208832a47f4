"""Measure Threadbot on loopback fakes, and print the tables of docs/performance.md."""

import argparse
import gc
from pathlib import Path

import uvloop

from tests.benchmarks import costs, reading, report
from tests.benchmarks.stage import BOTS

COSTS = {cost.__name__: cost for cost in (costs.tools, costs.compaction, costs.stop, costs.startup)}
SCENARIOS = [*reading.LOADS, *COSTS]
CHART = Path(__file__).parents[2] / "docs" / "performance.svg"


async def run(scenarios, bots):
    """Returns what the chart shows."""
    panels = {}
    for name in scenarios:
        if load := reading.LOADS.get(name):
            about, rows = load.about, await reading.measure(load, bots)
            panels[f"{name}: {about}"] = rows
        else:
            about, rows = COSTS[name].__doc__, await COSTS[name]()
        print(f"### {name}\n\n{about}.\n\n{report.table(rows)}\n", flush=True)
    return panels


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"any of: {', '.join(SCENARIOS)} (default: all)")
    parser.add_argument(
        "--bots", nargs="+", choices=BOTS, default=[*BOTS], help="whom to put under the loads"
    )
    parser.add_argument("--chart", type=Path, help="where to write it (default: docs/, after a full run)")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario {min(unknown)!r}; choose from {', '.join(SCENARIOS)}")
    gc.freeze()  # A pause in the fakes would count against the bot.
    panels = uvloop.run(run(options.scenarios or SCENARIOS, [BOTS[name] for name in options.bots]))
    full_run = not options.scenarios and options.bots == [*BOTS]
    if panels and (path := options.chart or (full_run and CHART)):
        path.write_text(report.chart(panels))


main()
