"""Ask many questions while everything breaks, then count what went wrong. Exits with 1 if anything did."""

import argparse
import asyncio
import logging
import shutil
import sys
import tempfile
from pathlib import Path

from tests.chaos.run import Plan, run

parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
for name, default in vars(Plan()).items():
    parser.add_argument(
        f"--{name.replace('_', '-')}", type=type(default), default=default, help=f"({default})"
    )
plan = Plan(**vars(parser.parse_args()))

logging.getLogger("bot").setLevel(logging.ERROR)  # This process loses Redis too.
folder = Path(tempfile.mkdtemp(prefix="chaos-"))
report = asyncio.run(run(plan, folder))
print(plan, report, sep="\n")
if report.findings:
    sys.exit(f"The logs and Redis's files are in {folder}")
shutil.rmtree(folder)
