import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from driftwatch.kafka.turns import MOST, turn, waiting


def test_few_compute_at_once_and_any_number_may_wait():
    computing, counts, everyone = set(), [], Barrier(20, timeout=30)

    def work(number):
        with turn():
            for _ in range(2):
                computing.add(number)
                time.sleep(0.001)
                counts.append(len(computing))
                computing.remove(number)
                with waiting():
                    everyone.wait()

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(work, range(20)))
    assert len(counts) == 40 and max(counts) <= MOST
