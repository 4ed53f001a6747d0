"""Draw the BPE times that `table.py` has recorded, as the README shows them.

chart.py TITLE ROWS.json [TITLE ROWS.json ...] > speed.svg
"""

import json
import sys
from html import escape
from pathlib import Path

from rows import ROWS

WIDTH, LABELS, BARS, ROW = 760, 130, 470, 24


def panel(title, results, top):
    costs = json.loads(Path(results).read_text())
    peers = (row for row in ROWS if row.work.partition(", beside")[0] == "BPE")
    rows = [(*costs[row.work][0][:2], row.beside.strip("`")) for row in peers if row.work in costs]
    rows = sorted([(*costs["BPE"][1][:2], "evenlex"), *rows])
    yield f'<text x="16" y="{top}" font-weight="600">{escape(title)}</text>'
    for i, (seconds, gigabytes, name) in enumerate(rows, 1):
        y, width = top + i * ROW, BARS * seconds / rows[-1][0]
        colour = "#0b7a75" if name == "evenlex" else "#a3a9b5"
        yield (
            f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{name}</text>'
            f'<rect x="{LABELS}" y="{y - 13}" width="{width:.1f}" height="17" fill="{colour}"/>'
            f'<text x="{LABELS + width + 8:.1f}" y="{y}">{seconds:.1f} s, {gigabytes:.1f} GB</text>'
        )


if __name__ == "__main__":
    parts, arguments = [], sys.argv[1:]
    for i in range(0, len(arguments), 2):
        parts += [*panel(*arguments[i : i + 2], top=(len(parts) + 1) * ROW), ""]
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {len(parts) * ROW}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="14" fill="#1c2330">'
        '<rect width="100%" height="100%" fill="#fff"/>',
        *filter(None, parts),
        "</svg>",
        sep="\n",
    )
