"""Every option of a build. One field gives its flag, its keyword and its environment variable.

These are named tuples because a build with nothing to do has no time to import `dataclasses`.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, NoReturn

from halbuild.host import machine
from halbuild.model.stage import STAGES, TESTING_STAGES, Stage

TUNED_SUFFIX = ".tuned.yaml"

PathLike = str | os.PathLike[str]
Spec = PathLike | Mapping[str, Any]
"""A path, a pattern for paths, or the spec itself as Python data."""
Specs = Spec | Iterable[Spec]


class Option(NamedTuple):
    """How a field is set. Its default says whether its flag is a switch, or can be repeated."""

    group: str
    help: str
    metavar: str = ""
    flag: str = ""
    """The default is the field's name, with dashes."""
    parse: Callable[[str], Any] = str
    """Reads the flag's text, and raises ValueError. For a tuple, it may give a list of items."""
    convert: Callable[[Any], Any] | None = None
    """Gives the field's value from a keyword's or a flag's."""
    choices: Sequence[object] = ()
    variable: str = ""
    """It is read if the option has its default."""
    off: str = ""
    """The help of a second flag, `--no-NAME`, which sets the field to False."""


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ValueError(f"expected a number above 0, found '{text}'")
    return int(text)


def natural(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**63:
        raise ValueError(f"expected a whole number from 0 to 2^63 - 1, found '{text}'")
    return int(text)


def _substitute(text: str) -> tuple[str, str]:
    """An executable's name may have a `=`, and so may a file's."""
    executable, slash, rest = text.partition("/")
    target, _, path = rest.partition("=")
    if not (executable and target and path):
        raise ValueError(f"expected EXECUTABLE/TARGET=FILE, found '{text}'")
    return executable + slash + target, path


def _substitutes(pairs: Iterable[tuple[str, PathLike]]) -> tuple[tuple[str, str], ...]:
    return tuple((variant, os.path.abspath(path)) for variant, path in pairs)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError(f"expected NAME=VALUE, found '{text}'")
    return name, value


def _settings(given: Any) -> tuple[tuple[str, str], ...]:
    """From a mapping, or pairs. The last value of a name holds, and the order changes nothing."""
    try:
        values = dict(given)
    except (TypeError, ValueError):
        _refuse(f"`set` maps the names of options to values, unlike {given!r}")
    for name, value in values.items():
        if not isinstance(value, str | int | float | os.PathLike):
            _refuse(f"the option '{name}' takes text, a number or a bool, not {value!r}")
        if any("\ud800" <= character <= "\udfff" for character in str(value)):
            _refuse(f"the value of the option '{name}' is not UTF-8")
        values[name] = ("no", "yes")[value] if isinstance(value, bool) else value
    return tuple(sorted((str(name), str(value)) for name, value in values.items()))


def several(given: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    if isinstance(given, str | os.PathLike):
        return (os.fspath(given),)
    return tuple(os.fspath(each) for each in given)


def _distinct(names: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(several(names)))


def _absolute(path: PathLike | bool) -> str | bool:
    return path if isinstance(path, bool) else os.path.abspath(path)


WHAT, RUN, COMPILE = "what to build", "how to run", "how to compile"
CACHE, CLUSTER, TESTS = "cache", "cluster", "tests"


class Request(NamedTuple):
    """The options that change what is built. Paths are absolute."""

    specs: tuple[str, ...]
    only: Annotated[
        tuple[str, ...], Option(WHAT, "only these executables", "GLOB", convert=several)
    ] = ()
    targets: Annotated[
        tuple[str, ...], Option(WHAT, "only these targets", "GLOB", "--target", convert=several)
    ] = ()
    compile_to: Annotated[
        Stage,
        Option(
            WHAT,
            f"stop after this stage, and dump its intermediates: {', '.join(STAGES)}",
            "STAGE",
            choices=STAGES,
        ),
    ] = "package"
    dump_intermediates: Annotated[bool, Option(WHAT, "write every stage's output as text")] = False
    dump_intermediates_to: Annotated[
        str | None, Option(WHAT, "write those texts into this folder", "DIR", convert=_absolute)
    ] = None
    dump_binaries_to: Annotated[
        str | None, Option(WHAT, "copy the binaries into this folder", "DIR", convert=_absolute)
    ] = None
    substitutes: Annotated[
        tuple[tuple[str, str], ...],
        Option(
            WHAT,
            "use an edited dump in place of its stage's output, for this build only",
            "EXECUTABLE/TARGET=FILE",
            "--substitute",
            _substitute,
            _substitutes,
        ),
    ] = ()
    target_backends: Annotated[
        tuple[str, ...],
        Option(
            COMPILE,
            "backends to build for, if the spec has no `targets`",
            "A,B",
            parse=lambda text: text.replace(",", " ").split(),
            convert=_distinct,
        ),
    ] = ()
    link: Annotated[bool, Option(COMPILE, "", off="leave every executable on its own")] = True
    debug_level: Annotated[
        Literal[0, 1, 2, 3] | None,
        Option(
            COMPILE,
            "0: strip all; 1: as glslc does (default); 2: names and lines; 3: the source too",
            "N",
            parse=int,
            choices=range(4),
        ),
    ] = None
    set: Annotated[
        tuple[tuple[str, str], ...],
        Option(COMPILE, "set one of the spec's options", "NAME=VALUE", "", _setting, _settings),
    ] = ()
    data: tuple[tuple[str, str], ...] = ()
    """For each spec that is Python data: the path that stands for it in `specs`, and its text."""
    test: Annotated[bool, Option(TESTS, "run the spec's tests too")] = False
    filter: Annotated[
        tuple[str, ...],
        Option(TESTS, "only these tests: NAME, or NAME/TARGET", "GLOB", convert=several),
    ] = ()
    seed: Annotated[
        int,
        Option(TESTS, "for case.rng (default: 0)", "N", "", natural, lambda n: natural(str(n))),
    ] = 0
    devices: Annotated[
        tuple[str, ...],
        Option(TESTS, "such as vulkan:1; it must exist", "NAME", "--device", convert=_distinct),
    ] = ()
    trials: tuple[tuple[str, tuple[tuple[str, str], ...]], ...] = ()
    """For `halbuild tune`: the only exports to build, each with the constants to fix in it."""

    @property
    def partial(self) -> bool:
        return bool(self.only or self.targets or self.trials)

    @property
    def whole(self) -> bool:
        """Whether the outputs that it does not make may be removed. Edited dumps must stay."""
        return not (self.partial or self.substitutes) and self.compile_to == "package"

    @property
    def spared_stages(self) -> tuple[str, ...]:
        """The stages whose tasks keep their records even if this request does not have them."""
        return () if self.test and not self.filter else TESTING_STAGES


class RunOptions(NamedTuple):
    """The options that change only where and how a request is built."""

    output: Annotated[
        str, Option(RUN, "the build folder (default: build)", "DIR", "-o", convert=os.fspath)
    ] = "build"
    jobs: Annotated[
        int | None, Option(RUN, "workers (default: one for each core)", "N", "-j", positive)
    ] = None
    keep_going: Annotated[
        bool, Option(RUN, "build all that can be, despite failures", flag="-k")
    ] = False
    timeout: Annotated[
        float, Option(RUN, "for one task (default: 600)", "SECONDS", parse=positive)
    ] = 600
    dry_run: Annotated[bool, Option("", "list the tasks that may have to run", flag="-n")] = False
    cache: Annotated[
        str | bool,
        Option(
            CACHE,
            "default: $HALBUILD_CACHE, else ~/.cache/halbuild/cache",
            "DIR",
            convert=_absolute,
            variable="HALBUILD_CACHE",
            off="neither read nor write any cache",
        ),
    ] = True
    cache_size: Annotated[
        str | None,
        Option(
            CACHE,
            "the local cache's limit (default: $HALBUILD_CACHE_SIZE, else 5G)",
            "SIZE",
            variable="HALBUILD_CACHE_SIZE",
        ),
    ] = None
    remote_cache: Annotated[
        str | None,
        Option(
            CACHE,
            "a team's (default: $HALBUILD_REMOTE_CACHE)",
            "URL",
            variable="HALBUILD_REMOTE_CACHE",
        ),
    ] = None
    remote_read_only: Annotated[
        bool, Option(CACHE, "upload nothing to it", variable="HALBUILD_REMOTE_READ_ONLY")
    ] = False
    remote_timeout: Annotated[
        float, Option(CACHE, "how late it may be in all (default: 10)", "SECONDS", parse=positive)
    ] = 10
    executor: Annotated[
        Literal["local", "dask"] | None,
        Option(CLUSTER, "where to compile (default: local)", choices=("local", "dask")),
    ] = None
    scheduler: Annotated[
        str | None, Option(CLUSTER, "Dask's (default: a cluster on this machine)", "ADDRESS")
    ] = None

    @property
    def workers(self) -> int:
        return self.jobs or machine.cores()

    @property
    def cache_folder(self) -> str | None:
        return machine.user_cache("cache") if self.cache is True else self.cache or None

    @property
    def uses_remote_cache(self) -> bool:
        return bool(self.remote_cache and self.cache)

    @property
    def uses_dask(self) -> bool:
        return bool(self.scheduler or self.executor == "dask")


def find_specs(specs: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    """Absolute paths, from paths and shell patterns. With none, the usual places are tried."""
    given = several(specs)
    if not given:
        many = os.path.isdir("pipelines") and not os.path.exists("halbuild.yaml")
        given = ("pipelines/*.yaml" if many else "halbuild.yaml",)
    found = (path for each in given for path in ([each] if os.path.isfile(each) else _glob(each)))
    paths = tuple(dict.fromkeys(map(os.path.abspath, found)))
    # A pattern such as *.yaml finds the tuned files too, which are no specs.
    specs = tuple(path for path in paths if not path.endswith(TUNED_SUFFIX))
    return specs or _refuse(f"{given[0]} is a tuned file, and not a spec")


def each_spec(specs: Specs) -> list[Spec]:
    return [specs] if isinstance(specs, str | os.PathLike | Mapping) else list(specs)


def _paths_and_data(specs: Specs) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
    paths: list[str] = []
    data: dict[str, str] = {}
    for spec in each_spec(specs):
        if not isinstance(spec, Mapping):
            paths += find_specs(spec)
            continue
        from halbuild.model.spec_data import frozen

        path, text = frozen(spec)
        if data.setdefault(path, text) != text:
            _refuse(f"two specs are {os.path.basename(path)}: give each its own `module`")
        paths.append(path)
    return tuple(dict.fromkeys(paths)) or find_specs(()), tuple(data.items())


def _glob(pattern: str) -> list[str]:
    import glob

    if matches := sorted(glob.glob(pattern, recursive=True)):
        return matches
    from halbuild.errors import UsageError, some, suggest

    beside = glob.glob(os.path.join(glob.escape(os.path.dirname(pattern)), "*.y*ml"))
    near = sorted(path for path in beside if not path.endswith(TUNED_SUFFIX))
    hint = f"give a spec's path, such as {some(near)}" if near else "give a spec's path"
    hint += "; or write halbuild.yaml or pipelines/NAME.yaml, or run `halbuild init`"
    raise UsageError(f"there is no spec at {pattern}", hint=suggest(pattern, near, otherwise=hint))


def declared() -> Iterator[tuple[str, Any, Option]]:
    """Each option's name, default and declaration."""
    for kind in (Request, RunOptions):
        for name, default in kind._field_defaults.items():
            for option in getattr(kind.__annotations__[name], "__metadata__", ()):
                yield name, default, option


def resolve(specs: Specs, given: Mapping[str, Any]) -> tuple[Request, RunOptions]:
    """The options that keywords or flags give. None stands for an option's default."""
    values = _values(given)
    own = {name: values[name] for name in Request._fields if name in values}
    paths, data = _paths_and_data(specs)
    request = Request(paths, **own, data=data)
    if not request.test and (request.filter or request.seed or request.devices):
        _refuse("--filter, --seed and --device are for tests: add --test")
    if request.test and request.compile_to != "package":
        _refuse(f"tests cannot run if the build stops after {request.compile_to}")
    return request, run_options(given)


def run_options(given: Mapping[str, Any]) -> RunOptions:
    values = _values(given)
    options = RunOptions(**{name: values[name] for name in RunOptions._fields})
    if values["test"]:  # One test's failure says nothing about the others.
        options = options._replace(keep_going=True)
    if given.get("remote_cache") and not options.cache:
        _refuse("a remote cache fills the local one, which is turned off")
    if options.scheduler and options.executor == "local":
        _refuse("a scheduler is for the dask executor")
    return options


def _values(given: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name, default, option in declared():
        value = given.get(name)
        if value is None or (value == 0 and option.parse is positive):
            value = default
        if value is default and (text := os.environ.get(option.variable)):
            value = text.lower() not in ("0", "false") if default is False else option.parse(text)
        if value is not None and option.choices and value not in option.choices:
            choices = " or ".join(map(str, option.choices))
            _refuse(f"the {name.replace('_', ' ')} is {choices}, not '{value}'")
        values[name] = option.convert(value) if option.convert and value is not None else value
    return values


def _refuse(message: str) -> NoReturn:
    from halbuild.errors import UsageError

    raise UsageError(message)
