"""Requests that change a run, a session or the rules."""
