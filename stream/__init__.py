"""Sources, message types, sockets and the capture loop."""
