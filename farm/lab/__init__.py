"""What the server, the workers and the client of a lab with many hosts share."""
