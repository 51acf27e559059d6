"""Says in plain words how a monitor stands, how bad an incident is, and what to do about it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from driftwatch.detectors.registry import DETECTORS
from driftwatch.outputs.snapshot import BLIND_STATES
from driftwatch.outputs.text.results import Json, moment_text, percent_text
from driftwatch.outputs.text.served_model import BASES, CAUSES, number

#: A monitor that rejects this share of its recent messages is not shown as healthy. A rule of thumb.
MIN_SHOWN_REJECTED_SHARE = 0.02
#: What each kind of drift is about.
TOPICS = {
    "performance": "The served model",
    "concept": "Outcomes for the same inputs",
    "covariate": "The inputs",
    "prior": "The mix of outcomes",
    "quality": "Broken columns",
}
#: For each kind of drift and, of a worse model, each cause: the first step. The runbooks have the rest.
ADVICE = {
    "concept": "Ask what changed for these rows when it began: a price, a policy, the labelling. "
    "Guard them with a rule, or retrain.",
    "covariate": "Usually nothing. Look for a campaign, a season or a new filter. "
    "If the new traffic is here to stay, promote a recent week.",
    "prior": "Tell whoever owns the outcome, and check that the model's threshold still fits.",
    "quality": "Look for a deployment of the producer when it began, and mend it or roll it back.",
    "model": "Look at the model's last deployment, and roll it back.",
    "traffic": "Find out where the harder traffic comes from. The features with the most harm say which it is.",
}


class Standing(NamedTuple):
    """How a monitor stands, with the name of the colour for it."""

    tone: str
    headline: str
    urgency: int


def standing_of(monitor: Json, groups: Sequence[Json] = ()) -> Standing:
    """Sums up a monitor, together with its `groups`. It is `good` only if it is judging, and has found nothing."""
    everyone = [monitor, *groups]
    incidents = sorted((each for own in everyone for each in own["incidents"]), key=urgency_of, reverse=True)
    if incidents:
        where = sum(bool(each["incidents"]) for each in groups)
        count = f"{len(incidents)} open incident{'s' * (len(incidents) > 1)}"
        headline = count + f" in {where} of {len(groups)} groups" * bool(where)
        return Standing(incidents[0]["kind"], headline, 10 + urgency_of(incidents[0]))
    if blind := [each for each in everyone if each["state"] in BLIND_STATES]:
        whose = "This monitor" if blind[0] is monitor else f"{len(blind)} of {len(groups)} groups"
        return Standing("blind", f"{whose} may miss drift", 11)
    if rejections_text(monitor):
        return Standing("blind", "Some messages cannot be read", 5)
    if waiting := [each for each in everyone if each["state"] != "watching"]:
        whose = (
            "Not judging yet"
            if waiting[0] is monitor
            else f"{len(waiting)} of {len(groups)} groups are not judging yet"
        )
        return Standing("unknown", whose, 1)
    if not all(each["has_groups"] or each["verdicts"] for each in everyone) or (monitor["has_groups"] and not groups):
        return Standing("unknown", "No window has been judged under this reference yet", 1)
    if not any("quiet" in each["verdicts"].values() for each in everyone):
        return Standing("unknown", "No open incident, but the latest window could not be judged", 2)
    return Standing("good", "No open incident", 0)


def caveats_of(monitor: Json) -> Iterator[str]:
    """Yields what the latest window has left open."""
    known = {each["kind"] for each in monitor["incidents"]}
    for wanted, words in (
        ("drift", "Drift in the latest window, with no incident so far"),
        ("not judged", "Not judged in the latest window"),
    ):
        if kinds := [kind for kind, own in monitor["verdicts"].items() if own == wanted and kind not in known]:
            yield f"{words}: {', '.join(f'{topic_of(kind).lower()} ({kind})' for kind in kinds)}."


def topic_of(kind: str) -> str:
    return TOPICS.get(kind, DETECTORS[kind].subject)


def verdict_word(verdict: Json) -> str:
    if verdict["p_value"] is None:
        return "Not judged"
    if verdict["detected"]:
        return "A side effect" if "explained_by" in verdict else "Drift"
    return "Within the ordinary" if verdict.get("ordinary") or verdict.get("negligible") else "Nothing found"


def urgency_of(incident: Json) -> int:
    """Ranks those that notify someone above the muted ones, and then by their kind."""
    return DETECTORS[incident["kind"]].urgency - 5 * bool(incident.get("muted"))


def rejections_text(monitor: Json) -> str | None:
    reading = monitor["reading"]
    if not reading or reading["rejected_share"] < MIN_SHOWN_REJECTED_SHARE:
        return None
    reason = max(reading["rejected"], key=reading["rejected"].get).replace("_", " ")
    return f"{reading['rejected_share']:.0%} of the recent messages were rejected ({reason}), and are not judged."


def severity_of(incident: Json) -> tuple[str, str]:
    """Gives the one figure that says how bad an incident is, and what it means."""
    if (worse := incident.get("model")) and worse["metric"]:
        figure = f"{worse['metric']} {number(worse['reference'])} → {number(worse['current'])}"
        return figure, f"{BASES[worse['basis']]}; mostly from {CAUSES[worse['cause']]}"
    if worse:
        return "Not known yet", "its outputs no longer follow the inputs, and no label has come"
    if not incident["size"]:
        return "Not measured", "this change has no size in rows"
    meaning = "had another outcome" if DETECTORS[incident["kind"]].needs_labels else "were affected"
    return f"{percent_text(incident['size'])} of all rows", f"{meaning} when it was at its worst"


def advice_for(incident: Json) -> str:
    cause = incident["model"]["cause"] if "model" in incident else incident["kind"]
    return ADVICE.get(cause, "Look at the rows, and at what happened when it began.")


def muting_text(incident: Json) -> str | None:
    """Says why an incident notifies nobody, or how one that has ended was acknowledged."""
    if (ack := incident.get("acknowledged")) and (incident.get("muted") == "acknowledged" or "resolved" in incident):
        by = f" by {ack['by']}" if "by" in ack else ""
        return f"Acknowledged{by} until {moment_text({'time': ack['until']})}: {ack['reason']}"
    if "expected" in incident:
        return f"Expected: {incident['expected']}"
    return "In shadow mode: nobody is notified" if incident.get("muted") == "shadow" else None
