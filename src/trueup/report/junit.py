"""A result's checks as JUnit XML, the test list that CI systems show."""

from collections import Counter
from xml.etree import ElementTree

from trueup.report import checks_of, document_of
from trueup.report.document import Check, visible, visible_lines
from trueup.result import ExitStatus, Result

_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def xml(result: Result) -> str:
    checks = checks_of(result)
    if not result.passed and not any(check.state in ("failed", "error") for check in checks):
        # A list that is all green must not stand for a command that did not pass.
        failed = result.exit_status is ExitStatus.FAILED
        checks.append(Check("verdict", "failed" if failed else "error", document_of(result).verdict.text))
    states = Counter(check.state for check in checks)
    totals = {
        "name": f"trueup.{result.kind}",
        "tests": str(len(checks)),
        "failures": str(states["failed"]),
        "errors": str(states["error"]),
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped=str(states["skipped"]))
    seen: Counter[str] = Counter()
    for check in checks:
        seen[check.name] += 1  # GitLab shows only one of the tests that share a name
        suffix = f" ({seen[check.name]})" if seen[check.name] > 1 else ""
        suite.append(_test_case(check, visible(check.name) + suffix, totals["name"]))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _test_case(check: Check, name: str, group: str) -> ElementTree.Element:
    case = ElementTree.Element("testcase", name=name, classname=group)
    if check.seconds is not None:
        case.set("time", f"{check.seconds:.6f}")
    text = "\n".join(visible_lines("\n".join(filter(None, [check.message, check.details]))))
    if check.state in _ELEMENTS:
        ElementTree.SubElement(case, _ELEMENTS[check.state], message=visible(check.message)).text = text
    elif text:
        ElementTree.SubElement(case, "system-out").text = text
    return case
