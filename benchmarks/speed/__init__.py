"""driftwatch and its peers, side by side, in CPU-seconds."""
