"""The report as one HTML file, which loads nothing from anywhere.

Users' text is in it only as JSON and as gzip, and the script puts it in the page only as text. The
listings come last and stay compressed until one is opened, so their size does not delay the table.
"""

import base64
import gzip
import hashlib
import html
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import Template

import msgspec

from halbuild.insight.report import Report
from halbuild.model.action import Digest

_HERE = Path(__file__).parent
_SCRIPTS = ("dom.js", "listing.js", "variants.js", "buckets.js", "timeline.js", "main.js")


def write_page(path: Path, report: Report, listings: Mapping[Digest, str], threads: int) -> None:
    script = "".join((_HERE / name).read_text("utf-8") for name in _SCRIPTS)
    page = Template((_HERE / "page.html").read_text("utf-8")).substitute(
        title=html.escape(", ".join(report.modules)),
        style=(_HERE / "page.css").read_text("utf-8"),
        report=msgspec.json.encode(report).decode().replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, ThreadPoolExecutor(threads) as pool:
        file.write(page.encode())
        file.writelines(pool.map(_element, listings.keys(), listings.values()))


def _element(digest: Digest, path: str) -> bytes:
    packed = base64.b64encode(gzip.compress(Path(path).read_bytes(), compresslevel=6, mtime=0))
    return b'<script type="application/gzip" id="%s">%s</script>\n' % (digest.encode(), packed)
