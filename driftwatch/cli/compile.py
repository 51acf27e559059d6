"""`driftwatch compile` fills Numba's cache by running two small comparisons and a short stream."""

from driftwatch.cli.progress import announces_compilation


@announces_compilation
def compile_kernels() -> None:
    """Compile the kernels now, as in building an image, so that the first real run need not."""
    import numpy as np

    from driftwatch.api.compare import compare
    from driftwatch.api.monitor import Monitor
    from driftwatch.sources.payloads.raw_texts import RawTexts
    from driftwatch.table.narrow_floats import widened

    random = np.random.default_rng(0)
    for classes in (2, 6):  # few classes and many classes use different label models
        before, after = (
            [
                {"x": x, "y": x + noise, "z": "ab"[noise < 0.5], "label": int((x + shift * (x < 0.3)) * classes)}
                for x, noise in random.random((600, 2)).tolist()
            ]
            for shift in (0, 0.5)
        )
        compare(before, after, "label")
    widened(np.zeros(1, np.float32))
    RawTexts(b"")
    # The tests against a stream's past begin with its twelfth period.
    Monitor("label", reference=3000, window={"rows": 250, "hop": 250}).update_many(before * 6)
