"""Boards over SSH.

OpenSSH's tools read the user's settings (`route`). fabric makes the connections (`fabric_link`),
and where it cannot log in, the host's own `ssh` does (`openssh_link`).
"""
