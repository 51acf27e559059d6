"""The Python interface."""

import time
import tracemalloc
from functools import partial
from statistics import median

import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import driftwatch
from benchmarks.speed.clock import seconds_of
from benchmarks.speed.tables import Shape, real_tables, with_drift
from benchmarks.speed.timing import Bench, head, ms, row
from driftwatch.data.bins import Bins
from driftwatch.data.classes import ClassRule
from driftwatch.data.frames import rows_of
from driftwatch.trees.learners import Learner

#: Some quiet pairs look suspect and get the finer test, so one pair would not tell.
PAIRS = 9


def compare(bench: Bench) -> None:
    head("table", "rows a side", "Evidently", "without drift", "times faster", "with drift", "times faster")
    names = ("adult", "bank-marketing", "credit-card-default", "hotel-bookings")
    shapes = [Shape("numeric", 3), Shape("mixed", 30), Shape("categorical", 20, 5), Shape("numeric", 16, 26)]
    cases = [(each, 5000) for each in (*real_tables(bench.data, *names), *shapes, Shape("sparse", 500))]
    for source, size in (*cases, (Shape("mixed", 30), 500), (Shape("mixed", 30), 100_000)):
        quiet, drifted = [], []
        for seed in range(bench.seed, bench.seed + PAIRS):
            table = source.draw(2 * size, seed)
            before, after = table[:size], table[size:]
            for spent, current in ((quiet, after), (drifted, with_drift(after, seed))):
                work = partial(driftwatch.compare, before, current, "label")
                spent.append(seconds_of(lambda work=work: work().to_dict(), 1 if table.size > 1e6 else 3))
        peer = bench.peer("evidently", before, after)
        own = [cell for spent in (quiet, drifted) for cell in (ms(median(spent)), f"{peer / median(spent):.1f}")]
        row(source, f"{size:,}", ms(peer), *own)


def tree(bench: Bench) -> None:
    head("table", "rows", "scikit-learn", "`grow`", "times faster", "LightGBM", "from bins", "times faster")
    cases = [(each, 30_000) for each in (*real_tables(bench.data, "credit-card-default"), Shape("numeric", 23))]
    more = [(Shape("mixed", 23), 30_000), (Shape("numeric", 23), 1000), (Shape("numeric", 100), 200_000)]
    for source, size in (*cases, *more):
        table = source.draw(size, bench.seed)
        whole = seconds_of(partial(driftwatch.grow, table, "label"))
        rows = rows_of(table)
        binned = Bins.learn(rows, driftwatch.grow(table, "label").document.columns).apply(rows)
        classes = ClassRule.learn("label", rows.categories("label")).apply(rows.categories("label"))
        part = seconds_of(partial(Learner().fit, binned, classes.codes, classes.names), 7)
        sklearn, lightgbm = bench.peer("sklearn", table), bench.peer("lightgbm", table)
        row(
            source,
            f"{size:,}",
            ms(sklearn),
            ms(whole),
            f"{sklearn / whole:.1f}",
            ms(lightgbm),
            ms(part),
            f"{lightgbm / part:.1f}",
        )


def update(bench: Bench) -> None:
    """Between windows: all the work that a record causes, but no judging."""
    head("table", "river's `learn_one`", "`Monitor.update`", "times faster")
    size = 60_000
    for source in (*real_tables(bench.data, "adult"), Shape("mixed", 4), Shape("mixed", 30), Shape("mixed", 100)):
        table = source.draw(size + 20_000, bench.seed)
        records, spent = table[20_000:].to_dict("records"), []
        for _ in range(3):
            monitor = driftwatch.Monitor("label", reference=table[:20_000], window=size + 1)
            start = time.process_time()
            for record in records:
                monitor.update(record)
            spent.append(time.process_time() - start)
        peer = bench.peer("river_learn_one", table[20_000:])
        row(source, f"{1e6 * peer / size:.1f} µs", f"{1e6 * min(spent) / size:.2f} µs", f"{peer / min(spent):.1f}")


def similarity(bench: Bench) -> None:
    head("table", "leaves", "rows", "predicting with both", "`similarity`", "times its time")
    cases = [(each, 1000, 100_000) for each in (*real_tables(bench.data, "credit-card-default"), Shape("numeric", 23))]
    for source, leaves, size in (
        *cases,
        (Shape("numeric", 16, 26), 1000, 100_000),
        (Shape("numeric", 23), 1000, 1_000_000),
        (Shape("numeric", 5), 30, 2000),
    ):
        samples = [source.draw(20_000, bench.seed + at) for at in (1, 2)]
        models = [
            DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(each.drop(columns="label"), each["label"])
            for each in samples
        ]
        data: pd.DataFrame = source.draw(size, bench.seed).drop(columns="label")
        peer = seconds_of(lambda models=models, data=data: [model.predict(data) for model in models], 7)
        own = seconds_of(lambda models=models, data=data: driftwatch.similarity(*models, data).agreement, 7)
        row(source, f"{leaves:,}", f"{size:,}", ms(peer), ms(own), f"{own / peer:.2f}")


def growth(bench: Bench) -> None:
    """Ten times the rows, and ten times the columns."""
    head("`compare` of", "rows a side", "time", "times the first", "memory", "times the first")
    for cases in (
        [(Shape("mixed", 30), size) for size in (50_000, 500_000)],
        [(Shape("mixed", columns), 5000) for columns in (50, 500)],
    ):
        first = None
        for shape, size in cases:
            table = shape.draw(2 * size, bench.seed)
            # With drift, since each of those then gets the finer test.
            work = partial(driftwatch.compare, table[:size], with_drift(table[size:], bench.seed), "label")
            seconds = seconds_of(work, 2)
            tracemalloc.start()
            work()
            memory = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            first = first or (seconds, memory)
            row(
                shape,
                f"{size:,}",
                ms(seconds),
                f"{seconds / first[0]:.1f}",
                f"{memory / 2**20:,.0f} MB",
                f"{memory / first[1]:.1f}",
            )
