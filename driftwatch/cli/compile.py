from driftwatch.cli.progress import says_compiling


@says_compiling
def compile_kernels() -> None:
    """Compile the kernels now, as in building an image, so that the first real run need not."""
    import numpy as np

    from driftwatch.api.compare import compare

    random = np.random.default_rng(0)
    for classes in (2, 6):  # few and many take different models
        before, after = (
            [
                {"x": x, "y": x + noise, "z": "ab"[noise < 0.5], "label": int((x + shift * (x < 0.3)) * classes)}
                for x, noise in random.random((600, 2)).tolist()
            ]
            for shift in (0, 0.5)
        )
        compare(before, after, "label")
