import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.services.harness import ROOT, free_port


@pytest.mark.long
@pytest.mark.soak
def test_the_tutorials_commands_run_and_find_its_change(broker, tmp_path):
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL))
    # On the tests' own broker and port.
    script = re.sub(r"make kafka.*", "", script).replace("127.0.0.1:9092", broker.address)
    script = script.replace(
        "> shuttle.yaml\n", f"> shuttle.yaml\necho 'http: {{port: {free_port()}}}' >> shuttle.yaml\n"
    )
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shell = subprocess.Popen(
        ["bash", "-ec", script],
        cwd=tmp_path,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        output = shell.communicate(timeout=240)[0]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0
    assert "incidents: 1 concept\n" in output and "shuttle: watching; open incidents: 1" in output
    before, after = output.split("reference ready (for traffic", 1)
    scored, daemon = after.split("records still wait for theirs")
    assert "incidents: 2 performance, 1 concept" in scored and "under version v2, estimated" in scored
    compared, _when_it_opened, *settled = re.findall(r"where (.*)", before + daemon)
    assert len(settled) == 2 and all(
        "f1 <= 40" in rule and re.search("f3 > 8[45]", rule) for rule in (compared, *settled)
    )
    assert (tmp_path / "comparison.html").exists() and (tmp_path / "replay.html").exists()
