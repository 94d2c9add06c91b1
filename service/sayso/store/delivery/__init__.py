"""Webhooks, their deliveries, and Slack's messages."""
