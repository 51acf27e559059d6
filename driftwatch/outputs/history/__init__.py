"""The history of a monitor: what is kept of its events, and the answers that the page and /api give from it."""
