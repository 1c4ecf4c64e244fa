"""Arguments, hotpave.toml and progress; no logic."""
