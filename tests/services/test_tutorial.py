import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.payloads.logs import servers_python
from tests.services.harness import ROOT, free_port


def commands_of(page, broker):
    """A page's commands, for the tests' own broker and ports."""
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    script = re.sub(r"make kafka.*", "", script).replace("127.0.0.1:9092", broker.address)
    script = re.sub(r"(?<=_port.: )\d+", lambda _: str(free_port()), script)
    return script.replace("> shuttle.yaml\n", f"> shuttle.yaml\necho 'http: {{port: {free_port()}}}' >> shuttle.yaml\n")


def output_of(script, folder):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shell = subprocess.Popen(
        ["bash", "-ec", script], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    )
    try:
        output = shell.communicate(timeout=400)[0]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, output
    return output


@pytest.mark.long
@pytest.mark.soak
def test_from_init_alone_a_real_mlservers_topics_give_the_shifted_feature_and_the_changed_concept(broker, tmp_path):
    (tmp_path / "serving").symlink_to(servers_python().parents[1])
    output = output_of(re.sub(r"python -m venv.*", "", commands_of("docs/mlserver.md", broker)), tmp_path)
    print(output)
    config, shifted, relabelled = output.split("mlserver-input: watching")
    assert 'payload: "open_inference"' in config and 'prediction: "predict_proba.1"' in config
    assert re.search(r"covariate.*?where [^\n]*f4", shifted, re.DOTALL) and "concept-" not in shifted
    rule = re.search(r"concept-.*?where ([^\n]*)", relabelled, re.DOTALL)[1]
    assert re.search("f1 <= (39|4[01])", rule) and re.search("f3 > 8[456]", rule) and "performance-" in relabelled


@pytest.mark.long
@pytest.mark.soak
def test_the_tutorials_commands_run_and_find_its_change(broker, tmp_path):
    output = output_of(commands_of("docs/tutorial.md", broker), tmp_path)
    assert "incidents: 1 concept\n" in output and "shuttle: watching; open incidents: 1" in output
    before, after = output.split("reference ready (for traffic", 1)
    scored, daemon = after.split("records still wait for theirs")
    assert "incidents: 2 performance, 1 concept" in scored and "under version v2, estimated" in scored
    compared, _when_it_opened, *settled = re.findall(r"where (.*)", before + daemon)
    assert len(settled) == 2 and all(
        "f1 <= 40" in rule and re.search("f3 > 8[45]", rule) for rule in (compared, *settled)
    )
    assert (tmp_path / "comparison.html").exists() and (tmp_path / "replay.html").exists()
