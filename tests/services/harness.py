"""Real processes on loopback: the broker, the daemon, Prometheus and Alertmanager."""

import base64
import json
import os
import shutil
import signal
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import confluent_kafka
import httpx
import pytest
import yaml
from kafka import KafkaAdminClient
from prometheus_client.parser import text_string_to_metric_families

from tests.services.forking import Forked

ROOT = Path(__file__).parents[2]
TOKEN = "a-token-for-the-tests"
PASSWORD = "MARKED-SECRET-7c1d"
on_each_client = pytest.mark.parametrize("client", ["kafka-python", "confluent"])
on_confluent_in_the_soak = pytest.mark.parametrize(
    "client", ["kafka-python", pytest.param("confluent", marks=pytest.mark.soak)]
)
#: Only a test that fails waits so long. It allows for a machine that is busy with other tests.
DEADLINE_SECONDS = 240
#: These tests get a broker of their own. They run one after another, so that they need only one.
stops_the_broker = pytest.mark.xdist_group("stops_the_broker")
#: Below the ports that Linux and macOS give to outgoing connections, which could take one before its server starts.
PORT_BLOCKS = range(20_000, 32_000, 200)
#: It gives the token as a browser would, which is enough to read.
web = httpx.Client(
    trust_env=False, timeout=60, headers={"authorization": f"Basic {base64.b64encode(f':{TOKEN}'.encode()).decode()}"}
)


def require(program, package):
    if not (path := shutil.which(program)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}: install {package}")
    return path


def _is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def _ports():
    """Yields ports that no other test process yields. Listening on a block's first port claims the whole block."""
    with ExitStack() as claims:
        for first in PORT_BLOCKS:
            with suppress(OSError):
                claims.enter_context(socket.create_server(("127.0.0.1", first)))
                yield from range(first + 1, first + PORT_BLOCKS.step)


_unused_ports = _ports()


def free_port(neighbours=0):
    """Returns a port that is free and reserved for this process, as are so many ports after it."""
    while True:
        first, *others = (next(_unused_ports) for _ in range(neighbours + 1))
        if others == list(range(first + 1, first + neighbours + 1)) and all(map(_is_free, [first, *others])):
            return first


def eventually(check, seconds=DEADLINE_SECONDS):
    """Repeats a check until its result is true, and returns that. A server that does not answer counts as false."""
    began, result = time.monotonic(), None
    while (asked := time.monotonic()) < began + seconds:
        try:
            if result := check():
                return result
        except httpx.TransportError as error:
            result = error
        # Checks that are costly or go on for long come less often, or they would slow down what they wait for.
        time.sleep(min(max(4 * (time.monotonic() - asked), (asked - began) / 20, 0.1), 1))
    pytest.fail(f"not within {seconds} s; last: {result!r}")


def driftwatch(*arguments, **options):
    """Runs a command to its end, like `subprocess.run`."""
    with TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        process = Forked(arguments, stderr, stdout, **options)
        try:
            code = process.wait(DEADLINE_SECONDS)
        finally:
            process.kill()
        return subprocess.CompletedProcess(process.args, code, stdout.read_text(), stderr.read_text())


def messages_of(table):
    return table.to_json(orient="records", lines=True, double_precision=15).encode().splitlines()


class Broker:
    """Plaintext on `port`, mutual TLS on `tls_port`, and SASL over TLS on `sasl_port`."""

    def __init__(self, folder, is_shared=False):
        """Sets a broker up in the folder, unless another test process has done so."""
        self.folder, self._is_shared, port_file = folder, is_shared, folder / "port"
        is_new = not port_file.exists()
        self.port = free_port(3) if is_new else int(port_file.read_text())
        self.address, self.tls_port, self.sasl_port = f"127.0.0.1:{self.port}", self.port + 2, self.port + 3
        if is_new:
            self._make_certificates()
            self._configure()
            port_file.write_text(str(self.port))

    def _configure(self):
        folder = self.folder
        listeners = f"PLAINTEXT://{self.address},SSL://127.0.0.1:{self.tls_port},SASL_SSL://127.0.0.1:{self.sasl_port}"
        login, security = (
            "listener.name.sasl_ssl.{}.sasl.jaas.config={} required {};",
            "org.apache.kafka.common.security",
        )
        lines = [
            f"listeners={listeners},CONTROLLER://127.0.0.1:{self.port + 1}",
            f"advertised.listeners={listeners}",
            "listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
            f"ssl.keystore.type=PEM\nssl.keystore.location={folder}/broker.pem",
            f"ssl.truststore.type=PEM\nssl.truststore.location={folder}/ca.crt",
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users=User:ANONYMOUS;User:watcher;User:CN=client",
            "listener.name.ssl.ssl.client.auth=required",
            "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512,OAUTHBEARER",
            login.format(
                "plain", f"{security}.plain.PlainLoginModule", f'user_watcher="{PASSWORD}" user_limited="{PASSWORD}"'
            ),
            login.format("scram-sha-512", f"{security}.scram.ScramLoginModule", ""),
            login.format(
                "oauthbearer",
                f"{security}.oauthbearer.OAuthBearerLoginModule",
                'unsecuredLoginStringClaim_sub="broker"',
            ),
        ]
        (folder / "extra.properties").write_text("\n".join(lines) + "\n")

    def start(self):
        options = f"--add-scram SCRAM-SHA-512=[name=watcher,password={PASSWORD}]"
        command = [ROOT / "deploy/kafka/broker.sh", "start", self.folder, str(self.port)]
        subprocess.run(command, check=True, env={**os.environ, "KAFKA_FORMAT_OPTIONS": options})

    def stop(self):
        subprocess.run([ROOT / "deploy/kafka/broker.sh", "stop", self.folder], check=True)

    @contextmanager
    def stopped(self):
        assert not self._is_shared, "other tests are using this broker; mark the test with `stops_the_broker`"
        self.stop()
        try:
            yield
        finally:
            self.start()

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.address))

    def topic(self, messages=(), partitions=1, name=None, configs=None):
        name = name or f"t{uuid.uuid4().hex[:8]}"
        with self.admin() as admin:
            admin.create_topics(
                {name: {"num_partitions": partitions, "configs": {"max.message.bytes": "5000000", **(configs or {})}}},
                wait_for_metadata=True,
            )
        self.send(name, messages, partitions)
        return name

    def producer(self, **options):
        defaults = {
            "bootstrap.servers": self.address,
            "enable.idempotence": True,
            "message.max.bytes": 5_000_000,
            "log_level": 0,
        }
        return confluent_kafka.Producer({**defaults, "queue.buffering.max.messages": 0, **options})

    def send(self, topic, messages, partitions=1, **options):
        """Round robin. A message is its value, or a dict of that and its `key`, `headers` and `timestamp`."""
        producer = self.producer(**options)
        for number, message in enumerate(messages):
            parts = message if isinstance(message, dict) else {"value": message}
            producer.produce(topic, **parts, partition=number % partitions)
        assert producer.flush(60) == 0

    def read(self, topic):
        consumer = confluent_kafka.Consumer(
            {"bootstrap.servers": self.address, "group.id": "reader", "enable.partition.eof": True}
        )
        consumer.assign([confluent_kafka.TopicPartition(topic, 0, 0)])
        messages = []
        while not (message := consumer.poll(30)).error():
            messages.append(message)
        consumer.close()
        return messages

    def _make_certificates(self):
        def certificate(name, *signed):
            key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
            command = [
                "openssl",
                "req",
                "-x509",
                *key,
                "-out",
                f"{name}.crt",
                "-subj",
                f"/CN={name}",
                "-days",
                "2",
                *signed,
            ]
            subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

        certificate("ca", "-addext", "keyUsage=keyCertSign")
        for name in ("broker", "client"):
            certificate(name, "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1")
        (self.folder / "broker.pem").write_text(
            "".join((self.folder / f"broker.{part}").read_text() for part in ("key", "crt"))
        )


class Daemon:
    def __init__(self, folder, address, monitors, kafka=None, **config):
        folder.mkdir()
        self.folder, self.port, self.process = folder, free_port(), None
        self.url, self.path, self.log_path = f"http://127.0.0.1:{self.port}", folder / "config.yaml", folder / "log"
        self.config = {
            "kafka": {"bootstrap_servers": address, **(kafka or {})},
            "http": {"port": self.port, "token": TOKEN},
            "monitors": monitors,
            **config,
        }
        self.write_config()

    def write_config(self):
        self.path.write_text(yaml.safe_dump(self.config))

    def start(self, before=""):
        """`before` is Python that the process runs first."""
        self.write_config()
        self.process = Forked(["run", "--config", self.path], self.log_path, before=before)
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(40)

    def command(self, *arguments):
        return driftwatch(*arguments, "--config", self.path)

    def assert_running(self):
        assert self.process.poll() is None, self.log_path.read_text()[-3000:]

    def api(self, name=None):
        self.assert_running()
        return web.get(f"{self.url}/api/monitors/{name or self.config['monitors'][0]['name']}").json()

    def having(self, name=None, seconds=DEADLINE_SECONDS, **wanted):
        """The monitor's details, once they have these values."""
        seen = {}

        def check():
            seen.update(self.api(name))
            return all(seen.get(key) == value for key, value in wanted.items())

        try:
            eventually(check, seconds)
        except pytest.fail.Exception:
            gist = {key: seen.get(key) for key in ("state", "problem", "records", "reading")}
            pytest.fail(f"wanted {wanted}, and saw {gist}")
        return seen

    def metric(self, name, **labels):
        return [sample for sample in self._samples(f"driftwatch_{name}") if labels.items() <= sample.labels.items()]

    def log(self):
        return [json.loads(line) for line in self.log_path.read_text().splitlines()]

    def events(self):
        """Without repeats, in the order in which they first came."""
        lines = [line for line in self.log() if "type" in line]
        return list(
            {line["id"]: {key: value for key, value in line.items() if key != "logged"} for line in lines}.values()
        )

    def cpu_seconds(self):
        return self._samples("process_cpu_seconds_total")[0].value

    def _samples(self, name):
        """Parses only one metric's lines of a scrape, since the parser is slow."""
        scrape = web.get(f"{self.url}/metrics").text.splitlines()
        own = "\n".join(line for line in scrape if line.startswith((f"{name}{{", f"{name} ")))
        return [sample for family in text_string_to_metric_families(own) for sample in family.samples]


class Prometheus:
    def __init__(self, folder, spawn, daemon, rules=None, alertmanager=None):
        """`daemon` may be a list of them."""
        targets = [f"127.0.0.1:{each.port}" for each in (daemon if isinstance(daemon, list) else [daemon])]
        folder.mkdir()
        self.url = f"http://127.0.0.1:{free_port()}"
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "scrape_configs": [{"job_name": "driftwatch", "static_configs": [{"targets": targets}]}],
        }
        if rules:
            (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
            config["rule_files"] = ["rules.yaml"]
        if alertmanager:
            config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]}
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        flags = [
            f"--config.file={folder}/config.yaml",
            f"--storage.tsdb.path={folder}/data",
            "--rules.alert.resend-delay=1s",
        ]
        spawn([require("prometheus", "prometheus"), *flags, f"--web.listen-address={self.url.removeprefix('http://')}"])

    def query(self, text):
        answer = web.post(f"{self.url}/api/v1/query", data={"query": text})
        assert answer.status_code in (200, 503), f"{text}: {answer.text}"
        return answer.json()["data"]["result"] if answer.is_success else []
