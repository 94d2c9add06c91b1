"""What Sayso puts in the place of the SDK's own functions."""
