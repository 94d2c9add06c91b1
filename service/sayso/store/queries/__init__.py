"""Requests that only read."""
