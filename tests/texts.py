"""Made-up tickets: each has a topic, a text in that topic's words, and an embedding near that topic's centre."""

from itertools import product

import numpy as np
import pandas as pd

TOPICS, DIMENSIONS = 20, 64
_SYLLABLES = ["".join(each) for each in product("bdfgklmnprst", "aeiou")]
_WORDS = np.random.default_rng(0).permutation(["".join(each) + "n" for each in product(_SYLLABLES, repeat=2)])
#: Each topic's own words, and those that all share. One more topic than `TOPICS` is there to be new.
OWN_WORDS, COMMON_WORDS = _WORDS[: 5 * (TOPICS + 1)].reshape(-1, 5), _WORDS[-60:]


def tickets(rows, random, first=1.0, new=0.0, dimensions=DIMENSIONS, model=0):
    """Gives rows in which topic 0 is `first` times as common as another, and the unseen topic `new` times."""
    weights = np.array([first, *[1.0] * (TOPICS - 1), new])
    topic = random.choice(TOPICS + 1, rows, p=weights / weights.sum())
    own = OWN_WORDS[topic[:, None], random.random((rows, 5)).argsort(axis=1)[:, :3]]
    words = np.hstack([own, random.choice(COMMON_WORDS, (rows, 8))])
    centres = np.random.default_rng(model).normal(size=(TOPICS + 1, dimensions))
    vectors = centres[topic] + 0.6 * random.normal(size=(rows, dimensions))
    return pd.DataFrame(
        {
            "question": [" ".join(each[:size]) for each, size in zip(words, random.integers(5, 12, rows), strict=True)],
            "embedding": list((vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)),
            "channel": random.choice(["app", "web", "phone"], rows),
            "label": np.where(random.random(rows) < 0.1, "escalated", "solved"),
            "topic": topic,
        }
    )


def as_records(table):
    """Gives the rows as JSON has them, without the topic."""
    return table.drop(columns="topic").assign(embedding=[each.tolist() for each in table.embedding]).to_dict("records")
