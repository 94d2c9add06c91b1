"""A conversation's history."""
