"""The database: connections, statements and migrations."""
