"""The benchmarks behind docs/performance.md. Run them on Linux, with nothing else running."""

import argparse
import re
import sys
from pathlib import Path

from tests.bench import (
    chart,
    churn,
    crowd,
    holds,
    large,
    locality,
    outage,
    overfill,
    report,
    scale,
    scheduling,
    verbs,
    works,
)
from tests.harness.plane import ROOT
from tests.harness.servers import ExtenderProcess, SchedulerProcess

PARTS = {
    "scheduling": scheduling,
    "overfill": overfill,
    "verbs": verbs,
    "scale": scale,
    "crowd": crowd,
    "large": large,
    "locality": locality,
    "churn": churn,
    "holds": holds,
    "outage": outage,
}
QUICK = {"runs": 1, "seconds": 4, "new_pods": 16, "turnovers": 0, "relist": False}

parser = argparse.ArgumentParser(prog="make bench ARGS=...", description=__doc__)
add = parser.add_argument
add("--parts", nargs="+", choices=PARTS, default=[*PARTS])
add("--nodes", nargs="+", type=int, default=[50, 1000, 5000])
add("--works", nargs="+", choices=works.WORKS, default=[*works.WORKS])
add("--systems", nargs="+", choices=scheduling.SYSTEMS, default=scheduling.SYSTEMS)
add("--runs", type=int, default=3, help="repeats, of which the median is given")
add("--seconds", type=float, default=8, help="a slow system gets only the pods that fit in these")
add("--new-pods", type=int, default=120, help="crowd: pods to time, two seconds apart")
add("--turnovers", type=int, default=2, help="scale: how often every pod and volume is replaced")
add("--relist", action=argparse.BooleanOptionalAction, default=True, help="scale: time a relist")
add("--quick", action="store_true", help=f"change the defaults to {QUICK}")
add("--busy", action="store_true", help="do not wait for an idle machine: for trying a part out")
add("--chart", type=Path, metavar="SVG", help="draw the scheduling times")
if parser.parse_args().quick:
    parser.set_defaults(**QUICK)
options = parser.parse_args()
options.nodes.sort()
report.waits_for_idle = not options.busy
# With the image's allocator settings. It is no fork, since its start is measured too.
environment = re.findall(r"MALLOC_\S+", (ROOT / "Dockerfile").read_text())
ExtenderProcess.default_command = ["env", *environment, sys.executable, "-m", "extender"]
SchedulerProcess.has_port = True

for part in options.parts:
    tables = PARTS[part].run(options)
    print(*tables, sep="\n", flush=True)
    if options.chart and part == "scheduling":
        options.chart.write_text(chart.draw(tables[0], options.nodes[-1]))
