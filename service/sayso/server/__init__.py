"""The Litestar app, its background loops and the private PostgreSQL cluster."""
