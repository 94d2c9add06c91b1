"""Users' content at rest: compressed, encrypted, stored once, and findable."""
