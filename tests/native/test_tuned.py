"""C programs follow a tuned file as the runtime does."""

import pytest
from tuned_marks import MARK, SPEC, TUNED

TARGETS = """
embed: c
render: {picks.txt: picks.j2}
targets:
  vk: {backend: vulkan-spirv}
  cpu: {backend: llvm-cpu, formats: [static]}
"""
TEMPLATE = """{% for export in exports if export.is_tuned %}{% for each in export.variants %}
{% if each.device == "vulkan" %}
{{ each.name }} {{ each.tuned_for }} {{ each.up_to }} {{ each.tile[0] }}
{% endif %}{% endfor %}{% endfor %}"""


@pytest.fixture
def build(project, local):
    project.write("mark.comp", MARK)
    project.write("picks.j2", TEMPLATE)
    project.write("m.yaml", SPEC + "    strip_losers: true" + TARGETS)

    def with_winners_for(cpu):
        devices = "'vulkan/A \"GPU\"'", "local/an earlier CPU", f"local/{cpu}", "local/a later CPU"
        entries = [TUNED.format(device=each).removeprefix("\nmark:") for each in devices]
        for other in 1, 3:
            entries[other] = entries[other].replace("mark_3", "mark_1")
        project.write("m.tuned.yaml", "mark:" + "".join(entries))
        project.build("m.yaml")
        return project / "build"

    return with_winners_for


SELECT = """
static const char *const features[] = {"Shader", NULL};
halbuild_device device;
const halbuild_variant *variant;
uint64_t size;
memset(&device, 0, sizeof device);
device.kind = "vulkan";
device.features = features;
device.architecture = "vulkan1.3";
device.name = "A \\"GPU\\"";
for (size = 32; size < 34; ++size) {
  variant = m_select_for_size(m_find("mark"), &device, size);
  printf("%u %d\\n", variant->tile[0], variant->code == m_find("mark_1@PER=4")->variants->code);
}
assert(m_select(m_find("mark"), &device) == variant);
device.name = "another";
variant = m_select(m_find("mark"), &device);
printf("%u %d\\n", variant->tile[0], variant->code == m_find("mark_2@PER=1")->variants->code);
assert(m_find("mark_1@PER=4")->variants->tile[0] == 4);
"""
RUN = """
uint32_t count;
for (count = 32; count <= 48; count += 16) {
  __attribute__((aligned(16))) uint32_t y[256] = {0};
  assert(m_run_mark(halbuild_workload(count, 1, 1), y, sizeof y) == HALBUILD_OK);
  printf("%u %u\\n", y[count - 1], y[count]);
}
"""


def test_c_takes_the_winner_for_its_device_and_size_or_else_the_default(build, program, local):
    folder = build(local.name)
    assert program(folder, f"{{{SELECT}}} {{{RUN}}}") == ["16 1", "8 0", "4 1", "14 0", "32 0"]
    assert (folder / "c/picks.txt").read_text().split() == [
        *("mark_1@PER=4", "A", '"GPU"', "32", "16"),
        *("mark_3@PER=2", "A", '"GPU"', "0", "8"),
        *("mark_2@PER=1", "0", "4"),
    ]
    assert program(build("another"), RUN, language="c++") == ["21 0", "21 0"]


def test_cpu_find_gives_a_tuned_names_winner_unless_it_has_a_tile(project, build, program, local):
    assert program(build(local.name), 'assert(!m_cpu_find("mark"));') == []
    project.edit("m.yaml", "tile: [4 * PER]", "")
    same = 'm_cpu_find("mark") == m_cpu_find("mark_3@PER=2") && m_find("mark")->is_tuned'
    assert program(build(local.name), f"assert({same});") == []
