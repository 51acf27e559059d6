"""Writes a comparison as JUnit XML, in the part of the format that GitLab, Jenkins and GitHub's reporters share."""

from collections import Counter
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from driftwatch.outputs.reports.gate import Gate
from driftwatch.outputs.text.features import feature_cells
from driftwatch.outputs.text.results import Json, evidence_lines, printable, verdict_text, verdicts_of
from driftwatch.table.quoting import shown

#: So many of the most moved features get a test case, since a CI server stores each for every build. A rule of thumb.
MAX_FEATURE_CASES = 1000


def junit_report(result: Json, gate: Gate, name: str) -> str:
    """Gives a test case for each kind of drift, and one that always passes for each feature."""
    name = _text([name])
    root = Element("testsuites", name=name)
    drift = SubElement(root, "testsuite", name=f"{name}.drift")
    for kind, verdict in result["drift"].items():
        if kind not in verdicts_of(result) and kind not in gate.unjudged:
            continue
        case, summary = _case(drift, kind), verdict_text(kind, verdict)
        # GitLab shows an element's text and not its `message`, and other readers do the opposite.
        text = _text([summary, *evidence_lines(result, kind), *filter(None, [gate.waiver(kind, verdict)])])
        if kind in gate.failed or kind in gate.unjudged:
            tag, cause = ("failure", "drift") if kind in gate.failed else ("error", "not judged")
            SubElement(case, tag, message=_text([summary]), type=cause).text = text
        elif verdict["p_value"] is None:
            SubElement(case, "skipped", message=text).text = text
        else:
            SubElement(case, "system-out").text = text
    if listed := result.get("features", [])[:MAX_FEATURE_CASES]:
        features = SubElement(root, "testsuite", name=f"{name}.features")
        seen: Counter[str] = Counter()
        for feature in listed:
            # GitLab drops a case whose name it has had, and long names are cut.
            seen[title := _text([shown(feature["name"])])] += 1
            case = _case(features, title if seen[title] == 1 else f"{title} ({seen[title]})")
            figures = (f"{heading}: {cell}" for heading, cell in feature_cells(feature).items() if cell)
            SubElement(case, "system-out").text = _text(figures)
    for suite in (root, *root):
        counts = {"tests": "testcase", "failures": "failure", "errors": "error"}
        counts |= {} if suite is root else {"skipped": "skipped"}  # Jenkins' schema has none at the root
        suite.attrib |= {key: str(len(list(suite.iter(tag)))) for key, tag in counts.items()} | {"time": "0"}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=name, time="0")


def _text(lines: Iterable[str]) -> str:
    # Jenkins and GitLab would take `[[ATTACHMENT|path]]` in a user's value for a file to publish.
    return "\n".join(map(printable, lines)).replace("[[ATTACHMENT", "[ [ATTACHMENT")
