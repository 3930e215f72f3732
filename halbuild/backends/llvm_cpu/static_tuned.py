"""How a static library's header follows the tuned names."""

from collections.abc import Mapping, Sequence

from halbuild.embed.text import braced, string
from halbuild.model.tuning import Pick


def chooser(prefix: str, word: str, picks: Sequence[Pick], indices: Mapping[str, int]) -> str:
    """`indices` has each export's place in the library's table."""
    rows = (
        braced(string(p.device_name), f"{p.up_to}u", indices[p.export], braced(*p.tile or [0] * 3))
        for p in picks
    )
    listed = "".join(f"\n    {row}," for row in rows)
    return f"""\
/* The winner for this CPU and grid, or NULL. Give halbuild_cpu_run the grid as this leaves it. */
static inline const halbuild_cpu_kernel *{prefix}_tuned_{word}(halbuild_grid *grid) {{
  static const halbuild_cpu_pick picks[] = {{{listed}
  }};
  static uint32_t first;
  return halbuild_cpu_choose_tuned(&{prefix}_cpu_library, picks, {len(picks)}, &first, grid);
}}

"""


def finding(prefix: str, name: str, word: str) -> str:
    """The lines with which the header's `cpu_find` knows a tuned name."""
    return f"""\
  if (!__builtin_strcmp(name, {string(name)})) {{
    halbuild_grid largest = halbuild_workgroups(UINT32_MAX, UINT32_MAX, UINT32_MAX);
    return {prefix}_tuned_{word}(&largest);
  }}
"""
