import json
import os
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.services.harness import Broker, Daemon, driftwatch, require


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    for program, package in (("java", "Java 17"), ("mvn", "Maven"), ("openssl", "openssl")):
        require(program, package)
    assert driftwatch("compile").returncode == 0
    broker = Broker(tmp_path_factory.mktemp("broker"))
    try:
        broker.start()
        yield broker
    finally:
        broker.stop()


@pytest.fixture
def client():
    """`on_each_client` replaces this. DRIFTWATCH_CLIENT runs all other tests on another client too."""
    return os.environ.get("DRIFTWATCH_CLIENT", "kafka-python")


@pytest.fixture
def daemon_for(broker, client, tmp_path):
    """Makes a daemon, not yet started, for monitors that need only say how they differ from a small one."""
    made = []

    def make(*monitors, **config):
        small = {
            "name": "churn",
            "label": "label",
            "reference": 4000,
            "window": {"rows": 2000, "hop": 1000},
            "partition_patience": "1s",
        }
        config["kafka"] = {"client": client, **config.get("kafka", {})}
        made.append(
            Daemon(tmp_path / f"daemon{len(made)}", broker.address, [{**small, **each} for each in monitors], **config)
        )
        return made[-1]

    yield make
    for process in filter(None, (daemon.process for daemon in made)):
        process.kill()
        process.wait()


@pytest.fixture
def spawn():
    started = []
    yield lambda command: started.append(
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    )
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def serve():
    """Starts a web server that answers with `answer(request, body)`, a status and a JSON value. Gives its URL."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, value = answer(self, self.rfile.read(int(self.headers.get("content-length", 0))))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(value).encode())

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        Thread(target=servers[-1].serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
