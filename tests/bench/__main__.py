"""The benchmarks behind docs/performance.md. Run them on Linux, with nothing else running."""

import argparse
from pathlib import Path

from tests.bench import chart, crowd, overfill, scale, scheduling, verbs, works

PARTS = {
    "scheduling": scheduling,
    "overfill": overfill,
    "verbs": verbs,
    "scale": scale,
    "crowd": crowd,
}

parser = argparse.ArgumentParser(prog="make bench ARGS=...", description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=[*PARTS])
parser.add_argument("--nodes", nargs="+", type=int, default=[50, 1000, 5000])
parser.add_argument("--works", nargs="+", choices=works.WORKS, default=[*works.WORKS])
parser.add_argument("--runs", type=int, default=3)
parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the scheduling times")
options = parser.parse_args()
options.nodes.sort()

for part in options.parts:
    tables = PARTS[part].run(options)
    print(*tables, sep="\n", flush=True)
    if options.chart and part == "scheduling":
        options.chart.write_text(chart.draw(tables[0], options.nodes[-1]))
