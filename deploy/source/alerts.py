"""Defines every alert once, for both Prometheus and Grafana.

In a summary or a description, `{name}` stands for one of the `FACTS`, or else for a label of the alert. A part
in square brackets is left out unless all its facts are known.
"""

from dataclasses import dataclass

from deploy.source.promql import UNOWNED, UP, across_replicas, gone, own, unless_exported
from driftwatch.outputs.snapshot import BLIND_STATES


@dataclass(frozen=True)
class Alert:
    """One alerting rule, with its PromQL condition, its texts and how long the condition must hold."""

    name: str
    severity: str  # page, ticket or info
    query: str
    summary: str
    description: str
    wait: str = "0s"
    #: An incident's alert goes on while the daemon is away, and does not resolve and fire again.
    outlasts_restart: bool = False

    @property
    def runbook(self) -> str:
        return self.name.removeprefix("Driftwatch")


def _incident(name: str, kind: str, summary: str, figures: str, severity: str = "ticket", condition: str = "") -> Alert:
    selector = f'kind="{kind}"'
    query = f"({own('incident_info', selector)}{condition}) unless {own('incident_muted', '', 'reason')}"
    description = (
        f"Where: {{rule}}. {figures}It began about {{began}}; the latest record is {{age}} old. {{url}}#{{incident}}"
    )
    return Alert(name, severity, query, f"{{monitor}}: {summary}", description, outlasts_restart=True)


_LABEL_MOVED = (
    "[The share of {moved} went from {before} to {after}. ][The label's mean went from {mean_before} to {mean_after}. ]"
)
_CONCEPT = (
    "concept",
    "the same inputs now end differently where {rule}",
    f"[That is {{share}} of the traffic. ]{_LABEL_MOVED}",
)
_TRAFFIC = "[That was {share_before} of the traffic, and is now {share}. ]"
#: Where a model is scored, a concept incident that hurts it opens a performance incident, and that one pages.
_IS_LARGE = (
    f" and ({own('incident_size_ratio')} >= ignoring (kind, incident) group_left () {own('page_when_ratio')})"
    f" unless ignoring (kind, incident) ({own('model_is_scored')} == 1)"
)
_PERFORMANCE = (
    "performance",
    "the served model does worse[: {metric} went from {metric_before} to {metric_after}]",
    "[The main cause: {cause}. The figure is {basis}. ][A refit on recent rows would win back {refit_gain}. ]",
)
_BOTH = 'distribution=~"conditional|joint"'
_WATCHING, _LEARNING = (f"""({own("state", f'state="{each}"', "state")} == 1)""" for each in ("watching", "learning"))
#: Only once there are windows, and of the concept and the model only if they have labels. Other alerts cover the rest.
_NOT_JUDGED = (
    f"""({own("judged", 'kind="covariate"')} == 0"""
    f""" or {own("judged", 'kind=~"concept|performance"')} == 0 and ignoring (kind) {own("labelled_share")} > 0)"""
    f" and ignoring (kind) {own('evaluations_total')} > 0 and ignoring (kind) {_WATCHING}"
)


def _halved(metric: str) -> str:
    """Returns the PromQL condition that a metric is under half its highest value of the last week."""
    return f"{own(metric)} < {across_replicas(f'max_over_time(driftwatch_{metric}[7d])')} / 2"


def _rejecting() -> str:
    """Compares the messages that a monitor rejects with the records that it, or all its groups, accept."""
    rejected = across_replicas("rate(driftwatch_rejected_records_total[15m])", "reason", how="sum")
    # Renaming the groups in place would give several series the same labels, which is an error.
    by_group = 'label_replace(rate(driftwatch_records_total[15m]), "_reader", "$1", "monitor", "([^/]*).*")'
    accepted = f'label_replace({across_replicas(by_group, "monitor", how="sum")}, "monitor", "$1", "_reader", "(.*)")'
    return f"{rejected} > ignoring (_reader) 0.01 * {accepted}"


def _missing(within: str, selector: str = "") -> str:
    """Returns the last series of each monitor that has gone without its cluster reporting it as unowned."""
    return f"({unless_exported(gone('monitor_info', within, selector), 'unowned')})"


def _exporting(within: str) -> str:
    """Returns the deployments that have exported any monitor `within` that time."""
    monitors = f"last_over_time(driftwatch_monitor_info[{within}])"
    return across_replicas(f"last_over_time({UP}[{within}]) and on (job, instance) {monitors}")


#: Not the groups, which come and go in a healthy monitor.
_ORPHANS = _missing("1d", 'monitor!~".*/.*"')
#: Several daemons may share their target labels. One of them is down, too, if no other has taken over its monitors.
_DOWN = f"{across_replicas(UP)} == 0 or {across_replicas(f'{UP} == 0 and on (job, instance) {_ORPHANS}')}"
#: A monitor is missed for an hour. A whole deployment is missed for a day, and after the wait takes over without a gap.
_ABSENT = (
    f"{across_replicas(_missing('1h'), 'topic', 'url')} or ({_exporting('1d')} unless {_exporting('45m')})"
    " or absent(last_over_time(driftwatch_monitor_info[1h]))"
)

ALERTS = [
    _incident("DriftwatchModelWorse", *_PERFORMANCE, severity="page"),
    _incident("DriftwatchConceptDrift", *_CONCEPT),
    _incident("DriftwatchConceptDriftLarge", *_CONCEPT, severity="page", condition=_IS_LARGE),
    _incident("DriftwatchCovariateDrift", "covariate", "different inputs arrive where {rule}", _TRAFFIC),
    _incident("DriftwatchPriorDrift", "prior", "the mix of classes moved", _LABEL_MOVED),
    _incident("DriftwatchDataQuality", "quality", "a column is broken: {rule}", _TRAFFIC),
    Alert(
        "DriftwatchAffinityLow",
        "info",
        f"({own('affinity', _BOTH)} < {own('affinity_floor', _BOTH)})"
        f" unless ignoring (distribution) {own('muted', '', 'reason')}",
        "{monitor}: the {distribution} affinity stays under its floor",
        "The affinity measures how alike the latest window and the reference are, and it is under its floor.",
        "30m",
    ),
    Alert(
        "DriftwatchReferenceAged",
        "ticket",
        f"{own('reference_aged')} == 1 unless " + own("muted", 'reason="shadow"', "reason"),
        "{monitor}: the reference has grown old",
        "The stream has long been far from it, though no further than it ordinarily wanders, as with the seasons.",
        outlasts_restart=True,
    ),
    Alert(
        "DriftwatchDown",
        "page",
        _DOWN,
        "Prometheus cannot scrape driftwatch",
        "No drift is detected while the daemon is down. After a restart it goes on where it stopped.",
        "10m",
    ),
    Alert(
        "DriftwatchAbsent",
        "ticket",
        _ABSENT,
        "No metrics come from driftwatch {monitor}",
        "The monitor was taken out of the config, or Prometheus no longer finds the daemon.",
        "15m",
    ),
    Alert(
        "DriftwatchDuplicate",
        "ticket",
        across_replicas("driftwatch_monitor_info", "topic", "url", how="count") + " > 1",
        "Several daemons export {monitor} under the same labels",
        "The alerts take them for one, so either can hide the other's faults. Give each deployment a label of its own.",
        "15m",
    ),
    Alert(
        "DriftwatchUnowned",
        "ticket",
        UNOWNED,
        "No replica runs {monitor}",
        "Its stream is not watched. Any replica's status page gives the cause.",
        "5m",
    ),
    Alert(
        "DriftwatchLagging",
        "ticket",
        f"{own('lag_seconds')} > 900 and {across_replicas('deriv(driftwatch_consumer_lag_records[15m])')} >= 0",
        "{monitor} is more than 15 minutes behind, and not catching up",
        "Its verdicts are about older records than you think.",
        "15m",
    ),
    Alert(
        "DriftwatchBlind",
        "ticket",
        own("state", f'state=~"{"|".join(BLIND_STATES)}"') + " == 1",
        "{monitor} is blind, and may miss drift: {state}",
        "No alert from this monitor does not mean no drift. Its status page gives the cause.",
        "5m",
    ),
    Alert(
        "DriftwatchStale",
        "ticket",
        f"time() - {own('last_evaluation_timestamp_seconds')}"
        f" > (3 * {own('hop_seconds')} + 3600 or 0 * {own('records_total')} + 86400)"
        f" and {_WATCHING}",
        "{monitor} is overdue: it has judged no window for three times the usual interval, plus an hour",
        "Its latest verdicts are old.",
        "15m",
    ),
    Alert(
        "DriftwatchNotLearning",
        "ticket",
        f"{own('reference_progress_ratio')} == {across_replicas('driftwatch_reference_progress_ratio offset 1d')}"
        f" and {_LEARNING}",
        "{monitor} has gathered nothing more of its first reference for two days",
        "It cannot alert until it has one.",
        "1d",
    ),
    *(
        Alert(
            "DriftwatchNotJudged",
            severity,
            _NOT_JUDGED,
            f"{{monitor}} has not been able to judge {{kind}} drift for {words}",
            "Its status page gives the reason.",
            wait,
        )
        # A stream with daily windows now and then has one or two that cannot be judged.
        for severity, wait, words in (("info", "6h", "six hours"), ("ticket", "3d", "three days"))
    ),
    Alert(
        "DriftwatchRejectingRecords",
        "ticket",
        _rejecting(),
        "{monitor} cannot read more than 1% of its messages",
        "They are skipped, so its verdicts miss them.",
        "15m",
    ),
    Alert(
        "DriftwatchLabelsMissing",
        "ticket",
        f"{_halved('labelled_share')} or {own('labelled_share')} == 0 or {_halved('label_coverage_ratio')}",
        "{monitor} gets fewer than half its usual labels",
        "Without labels, concept and prior drift cannot be judged.",
        "1h",
    ),
    *(
        Alert(
            "DriftwatchTest",
            severity,
            own("test_alert_info"),
            f"{{monitor}}: a test {severity}",
            "Someone ran `driftwatch test-alert`. Nothing is wrong.",
        )
        for severity in ("ticket", "page")
    ),
]
