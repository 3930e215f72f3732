"""One library's wall times as an SVG, legible on a light or a dark page."""

from xml.sax.saxutils import escape

from benchmarks.builds.results import Result, duration, ratio
from benchmarks.builds.rows import ROWS

_WIDTH, _LEFT, _BARS, _TOP, _PITCH, _BAR = 820, 270, 350, 64, 44, 15
_STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.page { fill: #fff } .ninja { fill: #9aa4af } .halbuild { fill: #0969da }
.strong { font-weight: 600 } .end { text-anchor: end }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 }
  .ninja { fill: #6e7681 } .halbuild { fill: #4493f8 }
}
"""


def chart(results: list[Result]) -> str:
    """Times run from milliseconds to minutes, so each row is drawn to a scale of its own."""
    rows = [(each, each.ninja) for each in results if each.ninja]
    title = f"Wall time for {results[0].variants:,} variants with {results[0].jobs} jobs"
    height = _TOP + _PITCH * len(rows)
    size = f'viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
        f"<title>{title}</title><style>{_STYLE}</style>",
        f'<rect class="page" width="{_WIDTH}" height="{height}"/>',
        _text(12, 22, title, "strong"),
        _text(12, 42, "Each row has its own scale."),
        _bar(_LEFT, 30, _BAR, "ninja", "Ninja + glslc"),
        _bar(_LEFT + 130, 30, _BAR, "halbuild", "halbuild"),
    ]
    for index, (result, ninja) in enumerate(rows):
        top = _TOP + _PITCH * index
        times = {"ninja": ninja.wall, "halbuild": result.halbuild.wall}
        parts.append(_text(_LEFT - 12, top + 20, ROWS[result.row].title, "end"))
        for place, (tool, seconds) in enumerate(times.items()):
            length = _BARS * seconds / max(times.values())
            parts.append(_bar(_LEFT, top + place * (_BAR + 1), length, tool, duration(seconds)))
        parts.append(_text(_WIDTH - 12, top + 20, ratio(*times.values()), "strong end"))
    return "\n".join([*parts, "</svg>\n"])


def _bar(x: float, y: float, length: float, tool: str, label: str) -> str:
    bar = f'<rect class="{tool}" x="{x}" y="{y}" width="{length:.1f}" height="{_BAR}"/>'
    return bar + _text(x + length + 6, y + 12, label)


def _text(x: float, y: float, text: str, classes: str = "") -> str:
    return f'<text class="{classes}" x="{x:.0f}" y="{y:.0f}">{escape(text)}</text>'
