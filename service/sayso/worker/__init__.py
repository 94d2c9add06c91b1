"""The library that runs inside the application, beside its agents."""
