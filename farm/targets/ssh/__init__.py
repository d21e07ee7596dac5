"""Boards over SSH. OpenSSH's tools read the user's settings, and fabric makes the connections."""
