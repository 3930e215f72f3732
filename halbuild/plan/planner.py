"""Both waves, for all the specs of a request."""

from collections.abc import Iterable, Iterator, Sequence

from halbuild.backends.base import find_backend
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
        self._interfaces: dict[Digest, Interface] = {}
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
            self._load(made, (each[0] for each in map(made.last_products, tasks) if each))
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
        def products_of(stage: Stage) -> tuple[Digest, ...]:
            task = task_id(stage, library, variant.executable, variant.target)
            return made.last_products(task) or ()

        products = products_of("translate")
        if not (interface := self._interface(made, products)):
            return Translated(variant, (variant.target.name,), Interface("")) if guess else None
        several = len(interface.entry_points) > 1
        configured = self._interface(made, products_of("configure")) if several else None
        names = tuple(entry.name for entry in configured.entry_points) if configured else ()
        return Translated(variant, products, interface, names)

    def _interface(self, made: Products, products: Sequence[Digest]) -> Interface | None:
        if products and products[0] not in self._interfaces:
            self._load(made, products[:1])
        return self._interfaces.get(products[0]) if products else None

    def _load(self, made: Products, interfaces: Iterable[Digest]) -> None:
        loaded = made.load_all(interfaces).items()
        self._interfaces.update((digest, decode_interface(data)) for digest, data in loaded)
