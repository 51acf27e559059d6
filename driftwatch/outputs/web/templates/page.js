const REFRESH_SECONDS = 30, PATIENCE_SECONDS = 120;
const all = selector => [...document.querySelectorAll(selector)];
let dialect = "duckdb", loadedAt = Date.now(), isUnreachable = false;
try { dialect = localStorage.dialect || dialect; } catch {} // a notebook's frame may have no storage

function showDialect() {
  for (const select of all("select.dialect")) select.value = dialect;
  for (const code of all("code[data-dialect]")) code.hidden = code.dataset.dialect !== dialect;
}

async function copy(button) {
  const code = button.closest(".sql").querySelector("code:not([hidden])");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch { // there is no clipboard without TLS
    getSelection().selectAllChildren(code);
    const isCopied = document.execCommand("copy");
    if (isCopied) getSelection().removeAllRanges();
    button.textContent = isCopied ? "Copied" : "Selected";
  }
}

async function download(form, format) {
  const status = form.querySelector("output");
  status.textContent = "Reading the rows from Kafka…";
  form.dataset.busy = "";
  try {
    const answer = await fetch(`${form.dataset.rows}&format=${format}`, {
      method: "POST", headers: { authorization: `Bearer ${form.querySelector("input").value.trim()}` },
    });
    if (!answer.ok) throw new Error(await answer.json().then(body => body.error, () => `the server answered ${answer.status}`));
    const link = Object.assign(document.createElement("a"), {
      href: URL.createObjectURL(await answer.blob()), download: `${form.dataset.name}.${format}`,
    });
    link.click();
    status.textContent = `Saved as ${link.download}. ${decodeURIComponent(answer.headers.get("x-driftwatch-note") || "")}`;
  } catch (error) {
    status.textContent = `No rows: ${error.message}`;
  }
  delete form.dataset.busy;
}

async function refresh() {
  const age = (Date.now() - loadedAt) / 1000;
  const isInUse = !getSelection().isCollapsed || document.activeElement.matches("input, select");
  if (age >= REFRESH_SECONDS && !document.hidden && !all("[data-busy]").length && (!isInUse || age >= PATIENCE_SECONDS)) {
    try {
      const answer = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(20000) });
      if (!answer.ok) throw new Error();
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      for (const details of all("details[id]")) page.getElementById(details.id)?.toggleAttribute("open", details.open);
      document.querySelector("#page").replaceWith(page.querySelector("#page"));
      loadedAt = Date.now();
      isUnreachable = false;
      showDialect();
    } catch {
      isUnreachable = true;
    }
  }
  document.querySelector("#stale").hidden = !isUnreachable;
  setTimeout(refresh, 5000);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("button.copy")) copy(target);
  if (target.matches(".mosaic rect")) target.closest(".card").querySelector(".chosen").textContent = target.textContent;
});
document.addEventListener("change", ({ target }) => {
  if (!target.matches("select.dialect")) return;
  dialect = target.value;
  try { localStorage.dialect = dialect; } catch {}
  showDialect();
});
document.addEventListener("submit", event => {
  if (!event.target.dataset.rows) return;
  event.preventDefault();
  download(event.target, event.submitter?.value || "csv");
});
showDialect();
if ("live" in document.body.dataset) {
  // An alert's link may name an incident that ended before the range which is shown.
  const named = location.hash.slice(1);
  if (/^\w+-[\da-f]{10}$/.test(named) && !named.startsWith("test-") && !document.getElementById(named) && !location.search) {
    location.replace(`?incident=${named}`);
  }
  setTimeout(refresh, 5000);
}
