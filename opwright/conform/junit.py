"""JUnit XML: a suite per dtype, and a test case per op and check."""

import re
from collections.abc import Mapping
from typing import BinaryIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from opwright.conform.findings import Finding
from opwright.conform.results import Result, Status

# XML can't hold these even when escaped, and a crashing process may print any of them.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(file: BinaryIO, results: list[Result], findings: Mapping[Result, Finding]) -> None:
    root = Element("testsuites", name="opwright conform")
    for group in dict.fromkeys(result.case.group for result in results):
        suite = SubElement(root, "testsuite", name=group)
        members = [result for result in results if result.case.group == group]
        suite.extend([_test_case(result, findings.get(result)) for result in members])
        suite.set("tests", str(len(members)))
        suite.set("time", f"{sum(result.seconds for result in members):.3f}")
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    indent(root)
    ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def _test_case(result: Result, finding: Finding | None) -> Element:
    case = Element(
        "testcase",
        classname=result.case.op,
        name=f"{result.check.value}[{result.case.dtype}]" if result.case.dtype else "errors",
        time=f"{result.seconds:.3f}",
    )
    properties = SubElement(case, "properties")
    for name, value in {
        "status": result.status.value,
        "fallbacks": " ".join(sorted(result.fallbacks)),
        "backward_fallbacks": " ".join(sorted(result.backward_fallbacks)),
    }.items():
        if value:
            SubElement(properties, "property", name=name, value=value)
    if finding is not None:
        failure = "error" if result.status is Status.CRASHED else "failure"
        tag = failure if finding.fails_run else "skipped"
        _explain(case, tag, f"{finding.kind}: {finding.text}")
    elif result.status is Status.SKIPPED:
        _explain(case, "skipped", result.detail)
    return case


def _explain(case: Element, tag: str, text: str) -> None:
    text = _FORBIDDEN.sub("?", text)
    SubElement(case, tag, message=text.partition("\n")[0]).text = text
