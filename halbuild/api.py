"""Building from Python. The keywords of these functions are the fields in `options`."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from halbuild import options as declarations
from halbuild.engine.events import Listener, Result
from halbuild.options import Specs, each_spec
from halbuild.session import Session

if TYPE_CHECKING:
    import networkx

F = TypeVar("F", bound=Callable[..., Any])


def _takes_options(function: F) -> F:
    """Name every option in the function's signature, for `help` and for editors."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default, _ in declarations.declared()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])
    return function


def _check_keywords(function: Callable[..., Any], given: Iterable[str]) -> None:
    known = inspect.signature(function).parameters
    for name in given:
        if name not in known or known[name].kind is inspect.Parameter.VAR_POSITIONAL:
            from halbuild.errors import suggest

            hint = suggest(name, known.keys() - {name}, otherwise="`help` lists the keywords")
            raise TypeError(f"{function.__name__}() has no keyword '{name}'; {hint}")


@_takes_options
def build(specs: Specs = (), *, listener: Listener | None = None, **options: Any) -> Result:
    """Do what `halbuild build` does, silently. The options are that command's.

    A spec is a path, a pattern, or a mapping that holds what its YAML would. The paths in a mapping
    are relative to the working folder.

    Raises `BuildFailed`, which has the `result`, if a task fails, and another `HalbuildError` for
    a bad spec or a missing tool.
    """
    _check_keywords(build, options)
    request, run_options = declarations.resolve(specs, options)
    with Session(run_options) as session:
        return session.build(request, listener or Listener())


@_takes_options
def graph(specs: Specs = (), **options: Any) -> "networkx.DiGraph[str]":
    """The tasks of the build that these options ask for. Nothing is built.

    The nodes are task ids, with the attributes `stage`, `module`, `executable` and `target`. Edges
    run from a task to those that need it. Buckets are as `halbuild explain` foresees them.
    """
    from halbuild.insight.graphs import task_graph
    from halbuild.insight.survey import dry_run

    _check_keywords(graph, options)
    with dry_run(*declarations.resolve(specs, options), Listener()) as survey:
        return task_graph(survey)


@_takes_options
def doit_tasks(
    *specs: Specs,
    task_dep: Iterable[str] = (),
    detail: Literal["task", "package"] = "task",
    **options: Any,
) -> Callable[[], Iterator[Any]]:
    """A task creator for a `dodo.py`: `task_kernels = halbuild.doit_tasks("pipelines/*.yaml")`.

    `task_dep` names tasks to run first, such as one that generates a header. With `detail="task"`,
    each of halbuild's tasks is a doit task. With `detail="package"` each package is one, and builds
    on every core, which suits a large library.
    """
    _check_keywords(doit_tasks, options)
    first = list(task_dep)

    def create() -> Iterator[Any]:
        from halbuild.dodo import create_tasks

        listed = [spec for given in specs for spec in each_spec(given)]
        yield from create_tasks(listed, options, first, detail)

    return create
