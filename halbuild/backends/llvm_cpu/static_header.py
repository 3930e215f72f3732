"""A static library's header: `static.h`, with a typed C function for each kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from halbuild.backends.llvm_cpu.static_features import query_tables
from halbuild.backends.llvm_cpu.static_images import describing, image_declarations, image_parameter
from halbuild.backends.llvm_cpu.static_tuned import chooser, finding
from halbuild.embed.catalogue import Catalogue
from halbuild.embed.push import PushStructs
from halbuild.embed.text import filled, mangled
from halbuild.model.bucket import Serialized
from halbuild.model.layout import Layout
from halbuild.model.module import EntryPoint

_HEADER = Path(__file__).with_name("static.h")


@dataclass(frozen=True)
class StaticKernel:
    """One export, as built for one target."""

    bucket: Serialized
    entry: EntryPoint
    layout: Layout


def header(module: Catalogue, exports: dict[str, list[StaticKernel]]) -> str:
    structs, prefix, functions = PushStructs(module), module.prefix, list[str]()
    table, indices = f"{prefix}_cpu_library", {name: n for n, name in enumerate(exports)}
    choices = {
        name: (exports[name], f"halbuild_cpu_choose(&{table}, &{table}.exports[{index}])")
        for name, index in indices.items()
    }
    tuned = {"choosers": "", "tuned_names": ""}
    for name, offers in module.offers.items():
        every_pick = dict.fromkeys(offer.pick for offer in offers)
        if picks := [p for p in every_pick if p and p.device == "local" and p.export in exports]:
            word = module.identifiers[name]
            tuned["choosers"] += chooser(prefix, word, picks, indices)
            if not any(pick.tile for pick in picks):
                tuned["tuned_names"] += finding(prefix, name, word)
            own = [kernel for pick in picks for kernel in exports[pick.export]]
            choices[name] = own, f"{prefix}_tuned_{word}(&grid)"
    for name, (kernels, choice) in choices.items():
        pushes = {structs.name(name, each.bucket.target) for each in kernels}
        bindings = {
            tuple(
                (b.slot, b.read_only, b.has_sampler, b.image, b.is_open)
                for b in k.layout.descriptors
            )
            for k in kernels
        }
        if len(pushes) == len(bindings) == 1:  # One signature must suit every target.
            word = module.identifiers[name]
            layouts = [kernel.layout for kernel in kernels]
            functions.append(_function(prefix, word, choice, layouts, *pushes))
    every = (b for kernels in exports.values() for each in kernels for b in each.layout.bindings)
    images = "" if all(binding.is_buffer for binding in every) else image_declarations()
    parts = {"push": structs.text(), "functions": "".join(functions), "images": images}
    parts |= query_tables() | tuned
    return filled(_HEADER, module.prefix, options=module.option_macros(), **parts)


def _function(
    prefix: str, word: str, choice: str, layouts: Sequence[Layout], push: str | None
) -> str:
    """A block's name stands only in a comment, since any header may have made it a macro."""
    parameters, pointers, sizes, checks = ["halbuild_grid grid"], [], [], ""
    for n, on_each_target in enumerate(zip(*(each.descriptors for each in layouts), strict=True)):
        binding = on_each_target[0]
        comment = f"/* {mangled(binding.name) or binding} */"
        if not binding.is_buffer:
            parameter, pointer, size = image_parameter(binding, n)
            parameters.append(f"{comment} {parameter}")
            pointers.append(pointer)
            sizes.append(size)
            continue
        least = min(each.min_bytes for each in on_each_target)
        if binding.is_open:
            parameters.append(f"{comment} const halbuild_cpu_buffer *list_{n}, size_t count_{n}")
            pointers.append(f"list_{n}")
            sizes.append(f"count_{n} * sizeof *list_{n}")
            checks += f"  const halbuild_status list_{n}_status = "
            checks += f"halbuild_cpu_check_list(list_{n}, count_{n}, {least}u);\n"
            checks += f"  if (list_{n}_status) return list_{n}_status;\n"
            continue
        pointers.append(f"buffer_{n}")
        sizes.append(f"bytes_{n}")
        const = "const " if binding.read_only or binding.type == "uniform" else ""
        parameters.append(f"{comment} {const}void *{pointers[-1]}, size_t {sizes[-1]}")
        if least:
            checks += f"  if ({sizes[-1]} < {least}u) return HALBUILD_TOO_SMALL;\n"
    if push:
        parameters.append(f"{push} push")
    constants = "&push" if push else "NULL"
    if not all(binding.is_buffer for binding in layouts[0].bindings):
        checks += "".join(f"  {line}\n" for line in describing(layouts[0], bool(push)))
        constants = "words"
    separator = ",\n    "
    return f"""
static inline halbuild_status {prefix}_run_{word}(
    {separator.join(parameters)}) {{
{checks}  const void *const buffers[] = {{{", ".join(pointers) or "NULL"}}};
  const uint64_t bytes[] = {{{", ".join(sizes) or 0}}};
  const halbuild_cpu_kernel *const kernel = {choice};
  return halbuild_cpu_run(kernel, grid, buffers, bytes, {constants});
}}
"""
