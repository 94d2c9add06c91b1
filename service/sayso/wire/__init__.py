"""What crosses HTTP: the request and response types that the server and its clients share."""
