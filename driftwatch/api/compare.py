"""`driftwatch.compare` tests two tables for drift, and finds the regions that changed."""

import html
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from driftwatch.api.filtering import as_spelt_in, filtered
from driftwatch.api.frames import Library, TableName, library_of, result_frame
from driftwatch.api.regions import Region, bound
from driftwatch.config.inputs import Inputs
from driftwatch.config.stream_settings import StreamSettings
from driftwatch.config.validation import validated
from driftwatch.detectors import comparison
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.sensitivity import SENSITIVITIES, SensitivityName
from driftwatch.detectors.two_samples import compare_samples
from driftwatch.errors import InputError
from driftwatch.monitor.redaction import Redaction
from driftwatch.monitor.settings import EngineSettings
from driftwatch.outputs.reports.gate import ANY, Gate
from driftwatch.outputs.reports.junit import junit_report
from driftwatch.outputs.reports.markdown import markdown_report
from driftwatch.outputs.text.results import comparison_text
from driftwatch.rules.scope import Scope
from driftwatch.table.arrangement import Table, arranged_pair
from driftwatch.table.column_types.number import holds_numbers
from driftwatch.table.field_names import no_such_field, with_case_of
from driftwatch.table.layout import Layout
from driftwatch.table.rows import Rows, concatenate
from driftwatch.table.schema_learning import learn_schema
from driftwatch.table.settings import WAIT_COLUMN, covers


@dataclass(frozen=True, repr=False)
class Comparison(comparison.Comparison):
    """The result of `compare`, with `drift[kind]`, `regions`, `affinity`, `detected` and `to_dict()` for JSON."""

    #: What was done to the `reference` or the `current` table because it was sorted, or had rows more than once.
    rearranged: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    _redaction: Redaction = field(default_factory=Redaction, compare=False)
    _library: Library | None = field(default=None, compare=False)

    @property
    def regions(self) -> tuple[Region, ...]:
        return tuple(each for each in self.findings if isinstance(each, Region))

    def to_dict(self) -> dict[str, Any]:
        rearranged = {"rearranged": self.rearranged} if self.rearranged else {}
        return dict(self._redaction.applied(super().to_dict() | rearranged))

    def __repr__(self) -> str:
        return comparison_text(self.to_dict())

    def to_html(self, title: str = "Comparison") -> str:
        """Renders the result as a self-contained HTML report."""
        from driftwatch.outputs.web.pages import comparison_report

        return comparison_report(self.with_overlay(), title)

    def gate(self, fail_on: str | Iterable[str] = ANY) -> Gate:
        """Decides as `--fail-on` does, and gives the kinds that `failed` or are `unjudged`, and an `exit_code`."""
        return Gate.of(self.to_dict(), self._redaction.settings, fail_on)

    def to_junit(self, fail_on: str | Iterable[str] = ANY, name: str = "driftwatch") -> str:
        """Renders the result as JUnit XML, in which the kinds of drift in `fail_on` fail."""
        return junit_report(self.to_dict(), self.gate(fail_on), name)

    def to_markdown(self, fail_on: str | Iterable[str] = ANY, title: str | None = None) -> str:
        """Renders the result as a pull request's comment."""
        return markdown_report(self.to_dict(), self.gate(fail_on), title)

    def to_frame(self, table: TableName = "features", *, library: Library | None = None) -> Any:
        """Gives a part of the result as a tidy table, by default in the library of the tables that were compared."""
        return result_frame(self.to_dict(), table, library or self._library)

    def _repr_html_(self) -> str:
        # In a frame, so that its styles and the notebook's leave each other alone.
        style = "width: 100%; height: 42rem; border: 0; resize: vertical"
        return f'<iframe title="driftwatch" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'


def compare(
    reference: Any,
    current: Any,
    label: str | None = None,
    *,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    where: Mapping[str, Any] | None = None,
    slices: Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    prediction: str | Mapping[str, Any] | None = None,
    model_version: str | None = None,
    label_wait: str | None = None,
    entity: str | None = None,
    redact: Sequence[str] = (),
    show: Sequence[str] = (),
    sensitivity: SensitivityName = "medium",
    payload: str | Mapping[str, Any] | None = None,
    responses: Mapping[str, Any] | None = None,
) -> Comparison:
    """Tests whether, where and how much `current` differs from `reference`.

    Each is a pandas, polars or Arrow table, or a list of dicts. Its rows are taken to be in the order in which they
    came, unless they are sorted by a column that is no clock. With a `prediction`, the current rows may lack the label.
    The column `label_wait` says how long each reference row's label took, and how old each current row is.
    With a `payload`, a list holds logged messages, and with `responses` both the requests and the responses to them.

    >>> before = [{"age": 20 + n * 37 % 50, "plan": "ab"[n % 7 % 2], "churned": n % 11 == 0} for n in range(2000)]
    >>> after = [{**row, "churned": row["churned"] or (row["plan"] == "b" and row["age"] <= 30)} for row in before]
    >>> result = compare(before, after, label="churned")
    >>> result.drift["concept"].detected, result.drift["covariate"].detected
    (True, False)
    >>> result.regions[0].rule
    'age <= 30 and plan = b'
    """
    given: dict[str, Any] = {
        "label": label,
        "features": features,
        "ignore": ignore,
        "types": types or {},
        "redact": redact,
        "show": show,
        "model_version": model_version,
    }
    given |= {
        "prediction": prediction,
        "entity": entity,
        "sensitivity": sensitivity,
        "where": where or {},
        "slices": slices,
    }
    settings = validated(StreamSettings, {**given, "payload": payload, "responses": responses})
    inputs, names = Inputs(settings), ("the reference table", "the current table")
    before, after = map(inputs.of_data, (reference, current), names)
    inputs.check_outputs(before, names[0])
    for note in inputs.notes():
        warnings.warn(note, stacklevel=2)
    result = compare_rows(before, after, settings, names, label_wait)
    return replace(result, _library=library_of(current, reference))


def compare_rows(
    before: Rows, after: Rows, settings: EngineSettings, table_names: tuple[str, str], label_wait: str | None = None
) -> Comparison:
    """Compares two tables that have been read already. Error messages call them by `table_names`."""
    for rows, table_name in zip((before, after), table_names, strict=True):
        if not len(rows):
            raise InputError(f"{table_name} has no rows")
    named = [*settings.roles.values(), *settings.slices]
    before = with_case_of(before, named, before.columns if set(named) <= set(before.columns) else ())
    after = with_case_of(after, before.columns)
    where = as_spelt_in(before, settings.where)
    scope = Scope(where=where, layout=Layout().seen(before, None, where).seen(after, None, where))
    before, after = (filtered(rows, where, name) for rows, name in zip((before, after), table_names, strict=True))
    is_unlabelled = after.column(settings.label or "").missing
    may_wait = label_wait or (settings.prediction and is_unlabelled.all())
    labels_are_out = bool(settings.label and may_wait and is_unlabelled.any())
    if label_wait:
        before, after = (
            _with_waits(rows, label_wait, name) for rows, name in zip((before, after), table_names, strict=True)
        )
    for pattern in settings.redact:
        if not any(covers(pattern, name) for name in before.columns):
            raise no_such_field("redact", pattern, before.columns, table_names[0])
    schema = learn_schema(before, settings, table_names[0], later=after)
    if not set(before.columns) & set(after.columns) - set(settings.roles.values()) and schema.features:
        raise InputError(f"{table_names[0]} and {table_names[1]} have no feature in common")
    redaction = Redaction(settings).keyed_by(before).within(scope)
    first, second = arranged_pair(Table(before, schema.read(before)), Table(after, schema.read(after)), settings.label)
    before, after = first.typed, second.typed
    if rearranged := {side: own.notes for side, own in (("reference", first), ("current", second)) if own.notes}:
        schema = learn_schema(first.originals, settings, table_names[0], later=second.raw)
        before, after = schema.read(first.raw), schema.read(second.raw)
    if label_wait:
        before, after = (
            own.having({**own.columns, WAIT_COLUMN: table.raw.column(WAIT_COLUMN)})
            for own, table in ((before, first), (after, second))
        )
    # Bins from both tables make the affinities the same whichever is given first.
    both = concatenate([before, after])
    learnt = Reference.learn(schema, before, binned_on=both)
    if settings.prediction and learnt.prediction_problem:
        raise InputError(learnt.prediction_problem)
    result = compare_samples(learnt, after, SENSITIVITIES[settings.sensitivity], labels_are_out, bins_are_pooled=True)
    redaction = redaction.beside(learnt.classes_of(both).in_use().names)
    result = replace(result, findings=tuple(bound(each, schema, scope) for each in result.findings))
    return Comparison(**vars(result), rearranged=rearranged, _redaction=redaction)


def _with_waits(rows: Rows, name: str, table_name: str) -> Rows:
    """Moves the column of the labels' waits out of the features' way."""
    if name not in rows.columns:
        raise no_such_field("label_wait", name, rows.columns, table_name)
    if not holds_numbers(rows.columns[name]) or (waits := rows.columns[name].as_numbers()).missing.all():
        raise InputError(f'label_wait: "{name}" must hold numbers or durations in {table_name}')
    return rows.having({**{key: own for key, own in rows.columns.items() if key != name}, WAIT_COLUMN: waits})
