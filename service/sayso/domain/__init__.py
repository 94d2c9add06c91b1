"""What Sayso decides, as pure functions of typed values. Nothing here does I/O or reads a clock."""
