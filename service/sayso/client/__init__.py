"""A typed client for the HTTP API."""

from sayso.client.api import Client

__all__ = ["Client"]
