"""The served model: how its output is read, its metrics with and without labels, and whether it has got worse."""
