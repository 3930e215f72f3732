"""Both waves, for all the specs of a request."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress

from halbuild.backends.base import find_backend
from halbuild.cache.store import LostBlob
from halbuild.model.action import Action, Digest, Owner
from halbuild.model.library import Library, Variant
from halbuild.model.module import Interface, decode_interface
from halbuild.model.request import Request
from halbuild.model.stage import STAGES, Stage
from halbuild.plan.buckets import Buckets, ProgramActions
from halbuild.plan.executables import Translated
from halbuild.plan.names import FileNames, package_id, package_path, task_id
from halbuild.plan.reuse import Products
from halbuild.plan.selection import read_libraries
from halbuild.plan.variants import variant_actions


class Planner:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._file_names = FileNames()
        self._loaded: dict[Digest, Interface] = {}
        self.libraries = read_libraries(request, self._file_names)

    def files(self) -> dict[str, Digest]:
        """What the plan was made from."""
        return {path: digest for each in self.libraries for path, digest in each.files.items()}

    def owners(self) -> list[Owner]:
        return [Owner(library.module, library.spec) for library in self.libraries]

    def packages(self) -> list[tuple[str, str]]:
        """The task that makes each, and its path under the build folder."""
        return [(package_id(library), package_path(library)) for library in self.libraries]

    def first_wave(self) -> Iterator[Action]:
        last = self._request.compile_to
        actions = (action for each in self.libraries for action in variant_actions(each, last))
        if not self._request.substitutes:
            return actions
        from halbuild.plan.substitutes import substituted

        return substituted(actions, self.libraries, self._request.substitutes)

    def second_wave(self, made: Products, *, guess: bool = False) -> Iterator[Action]:
        """A dry run must `guess` at what has never been translated."""
        last = self._request.compile_to
        for library in self.libraries if STAGES.index(last) > STAGES.index("translate") else ():
            tasks = (
                task_id("translate", library, v.executable, v.target) for v in library.variants
            )
            made.provide(products[0] for products in map(made.last_products, tasks) if products)
            translated = [self._translated(library, v, made, guess) for v in library.variants]
            whole = all(translated)
            # After a failure there is no package, and no library with a kernel missing.
            usable = [
                each
                for each in translated
                if each and (whole or find_backend(each.variant.target.backend).separate_binaries)
            ]
            program = self._program(library, usable, guess) if whole else None
            if library.program.strip_unused:
                used = library.program.exports()
                usable = [each for each in usable if used.intersection(each.exports)]
            buckets = Buckets(library, usable, self._file_names)
            yield from (actions := list(buckets.actions(last)))
            if whole and last == "package" and (usable or not self._request.partial):
                yield from (packaging := list(buckets.package(program)))
                if library.embed or any(target.formats for target in library.targets):
                    from halbuild.plan.c_files import c_actions

                    yield from c_actions(library, usable, actions + packaging, self._file_names)

    def _program(
        self, library: Library, translated: list[Translated], guess: bool
    ) -> ProgramActions | None:
        if not library.program.functions:
            return None
        from halbuild.plan.programs import Programs  # with NumPy

        return Programs(library, translated, partial=self._request.partial, guess=guess).actions

    def _translated(
        self, library: Library, variant: Variant, made: Products, guess: bool
    ) -> Translated | None:
        def interface_after(stage: Stage) -> tuple[tuple[Digest, ...], Interface | None]:
            task = task_id(stage, library, variant.executable, variant.target)
            products = made.last_products(task) or ()
            if products and products[0] not in self._loaded:
                if stage == "configure":
                    made.provide(products[:1])
                with suppress(LostBlob) if guess else nullcontext():
                    self._loaded[products[0]] = decode_interface(made.load(products[0]))
            return products, self._loaded.get(products[0]) if products else None

        products, interface = interface_after("translate")
        if not interface:
            return Translated(variant, (variant.target.name,), Interface("")) if guess else None
        configured = interface_after("configure")[1] if len(interface.entry_points) > 1 else None
        names = tuple(entry.name for entry in configured.entry_points) if configured else ()
        return Translated(variant, products, interface, names)
