import os

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from driftwatch import compare
from tests.services.harness import TOKEN, eventually, free_port, messages_of, require, web
from tests.tables import drifting, selected_by

MARKUP = '<img src=x onerror="document.title=1">'
READ_TOKEN = "the-token-that-only-reads"
NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log {folder}/error.log;
events {{}}
http {{
  access_log off; {temporary}
  server {{ listen 127.0.0.1:{port}; location /tools/drift/ {{ proxy_pass {upstream}/; }} }}
}}
"""


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=require("chromium", "chromium"), args=["--disable-background-networking"]
        )


@pytest.fixture
def table(random):
    table = drifting(random)
    return table.assign(
        plan=table["plan"].replace("basic", MARKUP), label=table["label"].replace("churned", "</style><b>gone")
    ).rename(columns={"tenure": "<i>tenure"})


@pytest.fixture
def behind_nginx(spawn, tmp_path, monkeypatch):
    """Puts a daemon that has not started under a sub-path of a real nginx, and gives that address."""
    monkeypatch.setenv("PATH", "/usr/sbin", prepend=os.pathsep)

    def proxy(daemon):
        port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = " ".join(f"{kind}_temp_path {tmp_path}/{kind};" for kind in kinds)
        (path := tmp_path / "nginx.conf").write_text(
            NGINX.format(folder=tmp_path, port=port, upstream=daemon.url, temporary=temporary)
        )
        spawn([require("nginx", "nginx-light"), "-e", tmp_path / "error.log", "-c", path])
        daemon.config["http"] |= {
            "read_token": READ_TOKEN,
            "public_url": (url := f"http://127.0.0.1:{port}/tools/drift"),
        }
        return url

    return proxy


def test_from_an_alerts_link_to_the_rows_behind_nginx_on_a_phone_and_in_the_dark(
    broker, daemon_for, browser, behind_nginx, table, tmp_path
):
    table = table.assign(order=[f"=HYPERLINK({number})" for number in range(len(table))])
    daemon = daemon_for(
        {"topic": broker.topic(messages_of(table)), "time": "at", "show": ["plan"]},
        {"name": "lost", "topic": "no-such-topic"},
    )
    url = behind_nginx(daemon)
    (incident,) = daemon.start().having(records=12_000, state="watching")["incidents"]
    eventually(lambda: web.get(f"{url}/healthz").is_success)
    context = browser.new_context(
        http_credentials={"username": "anyone", "password": READ_TOKEN},
        viewport={"width": 360, "height": 740},
        color_scheme="dark",
        permissions=["clipboard-read", "clipboard-write"],
    )
    page, requests, errors = context.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.clock.install()

    (info,) = daemon.metric("monitor_info", monitor="churn")
    page.goto(f"{info.labels['url']}#{incident['incident']}")
    assert page.locator(":target .rule").inner_text() == incident["regions"][0]["rule"]
    assert page.locator("img, b:text('gone')").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 22)"
    page.get_by_label("SQL dialect").select_option("sqlite")
    page.get_by_role("button", name="Copy SQL").click()
    page.get_by_role("button", name="Copied").wait_for()
    wanted = table.iloc[selected_by(page.evaluate("navigator.clipboard.readText()"), table)]
    assert 500 < len(wanted) < 1500 and wanted.index.min() > 6500

    # Copying has not stopped the refresh, which keeps the dialect.
    assert daemon.command("incident", "note", incident["incident"], "on it", "--by", "oncall").returncode == 0
    page.clock.fast_forward(40_000)
    expect(page.locator(".timeline").first).to_contain_text("on it")
    assert page.get_by_label("SQL dialect").input_value() == "sqlite" and not errors

    page.get_by_label("Get its rows").fill(READ_TOKEN)
    page.get_by_role("button", name="CSV").click()
    expect(page.locator("output")).to_contain_text("needs the token of http.token")
    page.get_by_label("Get its rows").fill(TOKEN)
    with page.expect_download(timeout=120_000) as download:
        page.get_by_role("button", name="CSV").click()
    rows = pd.read_csv(download.value.path())
    assert rows["at"].tolist() == wanted["at"].tolist() and rows["order"].tolist() == ("'" + wanted["order"]).tolist()
    assert daemon.command("incident", "rows", incident["incident"], tmp_path / "rows.parquet").returncode == 0
    assert pd.read_parquet(tmp_path / "rows.parquet")["order"].tolist() == wanted["order"].tolist()
    shown = daemon.command("incident", "show", incident["incident"], "--by", "plan", "--dialect", "postgres").stdout
    assert all(words in shown for words in ("at its opening", "at its worst", "its rows by plan", "on it"))

    page.get_by_label("Break it down by").select_option("plan")
    page.locator(".tools").get_by_role("button", name="Show").click()
    expect(page.locator("#breakdown")).to_contain_text("plan = ")
    page.locator(".over a").nth(1).click(position={"x": 2, "y": 2})
    expect(page.locator("#window")).to_contain_text("A past window")
    page.get_by_role("link", name="all monitors").click()
    assert "topic missing" in page.locator("a.card", has_text="lost").inner_text()
    assert all(each.startswith((url, "blob:")) for each in requests)

    daemon.stop()
    page.clock.fast_forward(40_000)
    expect(page.get_by_role("alert")).to_contain_text("The daemon does not answer")
    expect(page.get_by_role("alert")).to_be_visible()


def test_a_comparison_shows_itself_in_a_notebook(browser, table):
    result, page = compare(table[: len(table) // 2], table[np.arange(len(table)) >= 7000], "label"), browser.new_page()
    page.set_content(result._repr_html_())
    frame = page.frame_locator("iframe")
    assert frame.locator(".rule").first.inner_text() == result.regions[0].rule
    frame.get_by_text("How alike the two trees are").click()
    frame.locator(".mosaic rect.changed").last.click()
    assert "<i>tenure" in frame.locator(".chosen").inner_text()
