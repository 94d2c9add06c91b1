"""All that knows the OpenAI Agents SDK."""
