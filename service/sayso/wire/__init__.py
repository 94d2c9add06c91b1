"""What the server and its clients share: request and response types, and pure readers of SDK data."""
