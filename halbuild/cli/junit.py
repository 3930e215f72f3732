"""Test results as JUnit XML, which CI servers show."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from halbuild.engine.diagnostics import Diagnostics
from halbuild.engine.events import Result
from halbuild.errors import Diagnostic
from halbuild.model.stage import TaskId
from halbuild.model.verdicts import TestResult

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def write_junit(
    path: str, result: Result, diagnostics: Diagnostics, command: Callable[[str], str]
) -> None:
    """A suite for each module. Any other task that failed, or a bad spec, counts as an error, so
    that the file of a broken build never looks like a success."""
    errors = diagnostics.errors_by_task()
    suites: dict[str, list[Element]] = defaultdict(list)
    for test in result.tests:
        element = _test(test, errors.pop(test.task, []), command)
        suites[TaskId.parse(test.task).module].append(element)
    for task, own in errors.items():
        module = TaskId.parse(task).module or "halbuild"
        element = Element("testcase", name=_clean(task or "spec"), classname=_clean(module))
        _add(element, "error", own[0].message, "\n".join(map(str, own)))
        suites[module].append(element)
    root = Element("testsuites", name="halbuild")
    for module, cases in suites.items():
        SubElement(root, "testsuite", name=_clean(module)).extend(cases)
    for each in (root, *root):
        cases = list(each.iter("testcase"))
        each.set("tests", str(len(cases)))
        for attribute, tag in _COUNTED.items():
            each.set(attribute, str(len(list(each.iter(tag)))))
        each.set("time", f"{sum(float(case.get('time', 0)) for case in cases):.3f}")
    indent(root)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    ElementTree(root).write(path, "utf-8", xml_declaration=True)


def _test(test: TestResult, errors: list[Diagnostic], command: Callable[[str], str]) -> Element:
    names = {"name": _clean(test.task), "classname": _clean(TaskId.parse(test.task).module)}
    element = Element("testcase", names, time=f"{test.seconds:.3f}")
    if test.status == "failed":
        text = "\n".join([*map(str, errors), f"to repeat it: {command(test.task)}"])
        _add(element, "failure", errors[0].message, text)
    elif test.status != "passed":
        _add(element, "skipped", test.reason or "a task that it needs has failed")
    if test.printed:
        SubElement(element, "system-out").text = _clean(test.printed)
    return element


def _add(case: Element, tag: str, message: str, text: str = "") -> None:
    SubElement(case, tag, message=_clean(message.partition("\n")[0])).text = _clean(text)


def _clean(text: str) -> str:
    """XML has no way to spell most control characters."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
