"""The config: its YAML, its models, which compose the settings that the layers own, and its errors."""
