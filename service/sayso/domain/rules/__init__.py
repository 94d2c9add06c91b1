"""Rules, as pure functions: checking them when they are saved, and applying them to a call."""
