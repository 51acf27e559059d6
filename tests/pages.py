"""Reads a session as a browser and a client of /api would."""

import html
import re
from concurrent.futures import Future
from types import SimpleNamespace

from starlette.testclient import TestClient

from driftwatch.outputs.settings import HttpSettings
from driftwatch.outputs.web.app import web_app
from driftwatch.outputs.web.directory import MonitorDirectory
from driftwatch.runtime.control import control

TOKEN = "a-token-for-the-tests"


def client_of(*sessions):
    """A client with the token, whose commands run on its own thread."""

    def command(name, action, options, body):
        def ask(own):
            (answer := Future()).set_result(own(session))
            return answer

        session = next(each for each in sessions if each.settings.name == name.partition("/")[0])
        return control(SimpleNamespace(ask=ask), None, name, action, options, body)

    directory = MonitorDirectory(lambda: [each for own in sessions for each in own.snapshots()], command)
    app = web_app(HttpSettings(token=TOKEN), "", directory, lambda: True)
    return TestClient(app, headers={"authorization": f"Bearer {TOKEN}"})


def text_of(page):
    """What a page says without a pointer on it: no tooltips, styles or scripts."""
    page = re.sub(r"<(style|script|title)>.*?</\1>", "", getattr(page, "text", page), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def pages_and_answers(session):
    """All that the pages and /api give of each monitor that has a status."""
    client, texts = client_of(session), []
    for snapshot in (each for each in session.snapshots() if each.status):
        name = snapshot.name
        history = client.get(f"/api/history/{name}").json()
        paths = [f"/monitors/{name}", f"/monitors/{name}?window=1", f"/api/history/{name}"] * bool(history["lanes"])
        for incident in (each["incident"] for each in history["incidents"]):
            by = "".join(snapshot.status.columns[:1])
            paths += [f"/monitors/{name}?incident={incident}&by={by}", f"/api/incidents?id={incident}"]
        for answer in map(client.get, paths or [f"/monitors/{name}"]):
            assert answer.status_code == 200, answer.text
            texts.append(answer.text)
    return texts
