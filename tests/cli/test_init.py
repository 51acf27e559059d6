import numpy as np
import pytest

from driftwatch.config.loading import load_config
from tests.cli.test_commands import run  # noqa: F401
from tests.tables import quiet


@pytest.fixture
def init(run, random, tmp_path):  # noqa: F811
    """Runs `init` on records without a label, and gives the monitor that the config has, the config, and the errors."""

    def init(options="", **columns):
        table = quiet(200, random).drop(columns="label").assign(order_id=[f"o{n}" for n in range(200)], **columns)
        code, out, error = run(f"init a.csv {options}", a=table)
        if code:
            return None, out, error
        (tmp_path / "c.yaml").write_text(out)
        ((monitor, _),) = load_config(tmp_path / "c.yaml")[1].named.values()
        return monitor, out, error

    return init


def test_labels_on_another_topic_get_their_outcomes(init):
    monitor, _, error = init("--label fraud --outcomes-topic chargebacks --key order_id --wait 30d")
    late = monitor.outcomes
    assert (monitor.label, late.topic, late.key, late.wait, error) == (
        "fraud",
        "chargebacks",
        "order_id",
        2_592_000,
        "",
    )


def test_a_label_that_the_records_lack_gets_lines_to_fill_in_and_a_typo_is_refused(init):
    monitor, out, error = init("--label fraud", fraud_score=0.5)
    assert monitor.label is None and '#   key: "order_id"' in out and "--outcomes-topic" in error
    monitor, _, error = init("--label fruad", fraud=1)
    assert monitor is None and 'Did you mean "fraud"?' in error


def test_the_models_own_fields_are_no_features(init, random):
    scores = random.random(200)
    monitor, _, _ = init("--label y", Y=np.arange(200) % 2, score=scores, modelVersion="v3", model_name="churn")
    assert (monitor.prediction.score, monitor.model_version, monitor.ignore) == (
        "score",
        "modelVersion",
        ("model_name",),
    )
    namesakes = {"score": 300 + 500 * scores, "credit_score": scores, "prediction_id": scores, "model_id": scores}
    assert not init(**namesakes)[0].roles


def test_replay_finds_headers_in_capitals_and_reads_a_spreadsheets_days(run, random):  # noqa: F811
    table = quiet(300, random).assign(at=45292 + np.arange(300) // 10).rename(columns=str.upper)
    code, out, _ = run("replay a.csv --label label --time at --reference 100 --window 100", a=table)
    assert code == 0 and "2024-01-10" in out and "1970" not in out
