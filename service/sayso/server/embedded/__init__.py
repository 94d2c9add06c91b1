"""A private PostgreSQL cluster, for a server that is given no database."""
