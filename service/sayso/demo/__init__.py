"""`sayso demo`: the whole product in one process, on a scripted model."""
