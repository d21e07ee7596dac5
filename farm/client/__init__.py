"""`--server`: starting, following and reading runs through a server."""
