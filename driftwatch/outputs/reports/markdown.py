"""Writes a comparison as Markdown for a pull request's comment, with the verdict first."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate

from driftwatch.detectors.registry import DETECTORS
from driftwatch.outputs.reports.gate import Gate
from driftwatch.outputs.reports.markdown_text import code, prose, table_block
from driftwatch.outputs.text.features import feature_table, leading_metric, slice_table
from driftwatch.outputs.text.results import Json, column_notes, evidence_lines, sizes_text, verdict_text, verdicts_of
from driftwatch.outputs.text.served_model import metric_table, summary_lines
from driftwatch.outputs.text.tables import TextTable

#: GitHub refuses a comment of over 65,536 characters. This leaves room for a pipeline's own lines.
MAX_BYTES = 60_000
#: The rows of a table, and the items of a list. Rules of thumb.
MAX_ROWS, MIN_FEATURE_ROWS = 20, 10


def markdown_report(result: Json, gate: Gate, title: str | None) -> str:
    """Gives the verdicts, the regions, the features, the model and the slices, as far as they fit into a comment."""
    blocks = [
        *_verdicts(result, gate, title),
        *_section("Where", _findings(result)),
        *_section("Features", _features(result)),
        *_section("Model", _model(result)),
        *_section("Slices", _slices(result)),
        *_section("Notes", [_list(f"- {prose(note)}" for note in column_notes(result))]),
    ]
    sizes = accumulate(len(block.encode()) + 2 for block in blocks)
    kept = [block for block, size in zip(blocks, sizes, strict=True) if size < MAX_BYTES]
    cut = ["The rest does not fit into a comment. The HTML report has it all."] if len(kept) < len(blocks) else []
    return "\n\n".join([*kept, *cut]) + "\n"


def _verdicts(result: Json, gate: Gate, title: str | None) -> Iterator[str]:
    verdicts = verdicts_of(result) | {kind: result["drift"][kind] for kind in gate.unjudged}
    found = [kind for kind, own in verdicts.items() if own["detected"] and not own.get("explained_by")]
    if gate.failed:
        causes = [kind for kind in gate.failed if kind in found] or gate.failed
        yield "## ❌ Drift: " + "; ".join(f"{DETECTORS[kind].meaning} ({kind})" for kind in causes)
    elif gate.unjudged:
        yield f"## ⚠️ Not judged: {', '.join(gate.unjudged)}"
    else:
        unjudged = ", ".join(kind for kind, own in verdicts.items() if own["p_value"] is None)
        said = f"Passed, with {' and '.join(found)} drift" if found else "No drift found"
        yield f"## ✅ {said}" + (f" (not judged: {unjudged})" if unjudged else "")
    rule = "" if len(gate.watched) == len(DETECTORS) else f" Fails on: {', '.join(sorted(gate.watched))}."
    yield f"{prose(title) + ': ' if title else ''}{sizes_text(result)}.{rule}"

    def outcome(kind: str, verdict: Json) -> str:
        if verdict["p_value"] is None:
            return "⚠️" if kind in gate.unjudged else "⚪"
        return "❌" if kind in gate.failed else "🟡" if verdict["detected"] else "✅"

    rows = [(f"{outcome(kind, own)} {kind}", verdict_text(kind, own)) for kind, own in verdicts.items()]
    yield table_block(TextTable(("kind", "verdict"), rows), names=str)


def _findings(result: Json) -> Iterator[str]:
    for kind in result["drift"]:
        if items := _list(map(_item, evidence_lines(result, kind))):
            yield f"**{kind}**\n\n{items}"


def _item(line: str) -> str:
    """Turns a line of the terminal's evidence into an item, under the one before it if it is indented."""
    if rule := re.fullmatch("where (.*)", line):
        return f"- where {code(rule[1])}"
    return f"{'  ' * line.startswith(' ')}- {prose(line.strip())}"


def _features(result: Json) -> Iterator[str]:
    if (table := feature_table(result, MAX_ROWS, MIN_FEATURE_ROWS)).rows:
        yield table_block(table)
        harm = f" *Harm* is its part of what the new traffic costs in {leading_metric(result)}; positive hurts."
        meaning = "*Distance* runs from 0 to 1 (Hellinger), and up to *ordinary* it is usual for that feature."
        yield meaning + harm * ("harm" in table.headings)


def _model(result: Json) -> Iterator[str]:
    if model := result.get("model"):
        yield table_block(metric_table(model))
        yield _list(f"- {prose(line)}" for line in summary_lines(model))


def _slices(result: Json) -> Iterator[str]:
    table = slice_table(result, MAX_ROWS)
    yield table_block(table)
    if "changed" in table.headings:
        yield "*Changed* is the share of a slice's rows that lie in a changed region."


def _section(heading: str, blocks: Iterable[str]) -> list[str]:
    kept = list(filter(None, blocks))
    return [f"### {heading}\n\n{kept[0]}", *kept[1:]] if kept else []


def _list(items: Iterable[str]) -> str:
    listed = list(items)
    return "\n".join(listed[:MAX_ROWS] + [f"- and {len(listed) - MAX_ROWS:,} more lines"] * (len(listed) > MAX_ROWS))
