"""PostgreSQL. `load`, `save` and `perform` are the core; the other modules each serve one noun."""
