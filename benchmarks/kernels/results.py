"""Times as a table and as a chart. A speed-up above 1 means that halbuild's code is faster."""

from collections.abc import Mapping
from math import ceil, floor, log2
from statistics import geometric_mean
from xml.sax.saxutils import escape

Times = Mapping[str, Mapping[str, float]]
"""Kernel -> runner -> milliseconds. halbuild is the first runner, and a kernel may lack a peer."""

MEAN = "geometric mean"

_WIDTH, _LEFT, _BARS, _TOP, _PITCH, _BAR = 820, 200, 550, 84, 46, 12
_STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 } line { stroke: #8c959f55 }
.page { fill: #fff } .peer0 { fill: #0969da } .peer1 { fill: #bf8700 }
.peer2 { fill: #8250df }
.title { font-size: 14px; font-weight: 600 } .end { text-anchor: end } .mid { text-anchor: middle }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 } .peer0 { fill: #4493f8 } .peer1 { fill: #d29922 }
  .peer2 { fill: #ab7df8 }
}
"""


def _runners(times: Times) -> list[str]:
    return list(dict.fromkeys(runner for row in times.values() for runner in row))


def speed_ups(times: Times) -> dict[str, dict[str, float]]:
    """Over each peer, for each kernel, and for the mean of those that have every peer."""
    ours, *peers = _runners(times)
    ratios = {
        name: {peer: row[peer] / row[ours] for peer in peers if peer in row}
        for name, row in times.items()
    }
    full = {name: row for name, row in ratios.items() if len(row) == len(peers)}
    mean = {peer: geometric_mean(row[peer] for row in full.values()) for peer in peers if full}
    return {**full, MEAN: mean, **ratios}


def table(times: Times) -> str:
    runners = _runners(times)
    header = ["Kernel", *(f"{r}, ms" for r in runners), *(f"Speed-up on {r}" for r in runners[1:])]
    rows = [header, ["---", *["--:"] * (len(header) - 1)]]
    for name, ratios in speed_ups(times).items():
        ms = [f"{times[name][r]:.3g}" if r in times.get(name, ()) else "" for r in runners]
        rows.append([name, *ms, *(f"{ratios[r]:.2f}" if r in ratios else "" for r in runners[1:])])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def chart(times: Times, hardware: str) -> str:
    """An SVG with bars on a logarithmic scale, which grow left or right from a speed-up of 1."""
    _, *peers = _runners(times)
    ratios = speed_ups(times)
    doublings = [0, *(log2(ratio) for row in ratios.values() for ratio in row.values())]
    low, high = floor(min(doublings)), max(1, ceil(max(doublings)))
    height, title = _TOP + _PITCH * len(ratios), f"Speed-up of halbuild's code on {hardware}"

    def x_of(ratio: float) -> float:
        return _LEFT + _BARS * (log2(ratio) - low) / (high - low)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text class="{style}" x="{x:.0f}" y="{y}">{escape(words)}</text>'

    def bar(start: float, end: float, y: int, peer: int, label: str) -> str:
        box = f'x="{min(start, end):.1f}" y="{y}" width="{abs(end - start):.1f}" height="{_BAR}"'
        at, side = (end + 5, "") if end >= start else (end - 5, "end")
        return f'<rect class="peer{peer}" {box}/>' + text(at, y + 10, label, side)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style>",
        f'<rect class="page" width="{_WIDTH}" height="{height}"/>',
        text(12, 22, title, "title"),
        *(bar(12 + 140 * i, 24 + 140 * i, 34, i, f"over {peer}") for i, peer in enumerate(peers)),
    ]
    for tick in (2.0**n for n in range(low, high + 1)):
        x = x_of(tick)
        parts.append(f'<line x1="{x:.0f}" x2="{x:.0f}" y1="{_TOP - 8}" y2="{height}"/>')
        parts.append(text(x, _TOP - 14, f"{tick:g}" if tick >= 1 else f"1/{1 / tick:g}", "mid"))
    for index, (name, row) in enumerate(ratios.items()):
        top = _TOP + _PITCH * index
        parts.append(text(12, top + 23, name, "title" if name == MEAN else ""))
        for peer, ratio in ((peers.index(runner), ratio) for runner, ratio in row.items()):
            parts.append(bar(x_of(1), x_of(ratio), top + peer * (_BAR + 1), peer, f"{ratio:.2f}"))
    return "\n".join([*parts, "</svg>\n"])
