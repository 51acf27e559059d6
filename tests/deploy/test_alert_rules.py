"""Checks with `promtool test rules` that each alert fires when it should, and not otherwise."""

from deploy.source.alerts import ALERTS
from tests.deploy.promtool import rules_named, run, series_of, story


def incident(kind, **more):
    return {f'incident_info{{kind="{kind}",incident="i"}}': "1", **more}


MUTED = {'incident_muted{kind="concept",incident="i",reason="shadow"}': "1"}
SIZE = 'incident_size_ratio{kind="concept",incident="i"}'
LOW = {'affinity{distribution="joint"}': "0.8", 'affinity_floor{distribution="joint"}': "0.9"}
STALE = {"last_evaluation_timestamp_seconds": "0", "records_total": "5", 'state{state="watching"}': "1"}
WINDOWS = {"evaluations_total": "5x4400", 'state{state="watching"}': "1x4400"}
LEARNING, PROGRESS = {'state{state="learning"}': "1x4400"}, "reference_progress_ratio"
UNJUDGED = {'judged{kind="concept"}': "0x4400", "labelled_share": "1x4400"}
REJECTED = 'rejected_records_total{reason="not_json"}'
#: For each alert: series under which it fires after seven hours, and series under which it does not.
CASES = {
    "ModelWorse": (incident("performance"), incident("concept")),
    "ConceptDrift": (incident("concept"), incident("concept", **MUTED), incident("prior")),
    "ConceptDriftLarge": (
        incident("concept", **{SIZE: "0.02", "page_when_ratio": "0.01"}),
        incident("concept", **{SIZE: "0.005", "page_when_ratio": "0.01"}),
        incident("concept", **{SIZE: "0.02", "page_when_ratio": "0.01"}, **MUTED),
        incident("concept", **{SIZE: "0.02", "page_when_ratio": "0.01", "model_is_scored": "1"}),
    ),
    "CovariateDrift": (incident("covariate"), incident("concept")),
    "PriorDrift": (incident("prior"), incident("concept")),
    "DataQuality": (incident("quality"), incident("concept")),
    "AffinityLow": (LOW, LOW | {'affinity{distribution="joint"}': "0.95"}, LOW | {'muted{reason="expected"}': "1"}),
    "Down": ({"up": "0"}, {"up": "1"}),
    "Absent": ({"monitor_info": "1x390 stale"}, {"monitor_info": "1"}, {"monitor_info": "1x390 stale", "unowned": "1"}),
    "Duplicate": ({'monitor_info{pod="a"}': "1", 'monitor_info{pod="b"}': "1"}, {"monitor_info": "1"}),
    "Unowned": ({"unowned": "1"}, {"unowned": "1", "monitor_info": "1"}, {"unowned": "_x418 1x12"}),
    "Lagging": (
        {"lag_seconds": "2000", "consumer_lag_records": "100+5x430"},
        {"lag_seconds": "2000", "consumer_lag_records": "9000-5x430"},
    ),
    "Blind": ({'state{state="topic_silent"}': "1"}, {'state{state="catching_up"}': "1"}),
    "Stale": (STALE | {"hop_seconds": "600"}, STALE | {"hop_seconds": "86400"}, STALE),
    "NotLearning": (
        LEARNING | {PROGRESS: "0.42x4400"},
        LEARNING | {PROGRESS: "0.1x1439 0.2x1439 0.3x1439 0.4x100"},  # records that are dated by the day
        WINDOWS | {PROGRESS: "1x4400"},
    ),
    "NotJudged": (WINDOWS | UNJUDGED, UNJUDGED, WINDOWS | UNJUDGED | {"labelled_share": "0x4400"}),
    "ReferenceAged": ({"reference_aged": "1"}, {"reference_aged": "0"}),
    "RejectingRecords": (
        {REJECTED: "0+5x430", "records_total": "0+100x430"},
        {REJECTED: "0+5x430", "records_total": "0+1000x430"},
    ),
    "LabelsMissing": ({"labelled_share": "0.9x200 0.3x230"}, {"labelled_share": "0.3"}),
    "Test": ({'test_alert_info{incident="i"}': "1"}, {"monitor_info": "1"}),
}


def count_of(name, severity, count, at="7h"):
    query = f'count(ALERTS{{alertname="{name}", severity="{severity}", alertstate="firing", instance=""}}) or vector(0)'
    return {"expr": query, "eval_time": at, "exp_samples": [{"labels": "{}", "value": count}]}


def test_each_alert_fires_when_it_should_and_not_otherwise(tmp_path):
    def suite(alert):
        at = "73h" if alert.wait.endswith("d") else "7h"
        return rules_named(alert.runbook), [
            story(
                series_of(series),
                [count_of(alert.name, alert.severity, int(number == 0), at)],
                f"{alert.name} {number}",
            )
            for number, series in enumerate(CASES[alert.runbook])
        ]

    run(tmp_path, *(suite(alert) for alert in ALERTS))


def test_a_monitor_with_several_groups_is_rejecting_by_the_records_of_them_all(tmp_path):
    def case(each_group, count):
        groups = {f'records_total{{monitor="m/{name}"}}': f"0+{each_group}x60" for name in "ab"}
        check = count_of("DriftwatchRejectingRecords", "ticket", count, "1h")
        return story(series_of({REJECTED: "0+5x60", **groups}), [check])

    run(tmp_path, (rules_named("RejectingRecords"), [case(200, 1), case(300, 0)]))


def test_a_monitor_without_labels_that_cannot_judge_its_traffic_is_noted_at_first_and_later_gets_a_ticket(tmp_path):
    series = series_of(WINDOWS | {'judged{kind="covariate"}': "0x4400"})
    counts = (("info", 1, "7h"), ("ticket", 0, "49h"), ("ticket", 1, "73h"))
    checks = [count_of("DriftwatchNotJudged", *each) for each in counts]
    run(tmp_path, (rules_named("NotJudged"), [story(series, checks)]))


def test_an_incidents_alert_outlasts_the_daemons_absence_and_ends_with_the_incident(tmp_path):
    series = {
        'incident_info{kind="concept",incident="i"}': "1x20 stale _x59 1x20 stale",
        "records_total": "1x20 stale _x59 1x60",
    }
    checks = [
        count_of("DriftwatchConceptDrift", "ticket", count, at)
        for at, count in (("10m", 1), ("70m", 1), ("90m", 1), ("120m", 0))
    ]
    run(tmp_path, (rules_named("ConceptDrift"), [story(series_of(series), checks)]))
