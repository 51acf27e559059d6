"""Follows the served model from window to window, and keeps its one incident."""
