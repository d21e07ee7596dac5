"""Who may do what on a server that takes runs."""

from farm.server.access.app import create_guarded_app
from farm.server.access.messages import message_response, read_message
from farm.server.access.routes import READERS, caller_of, route, socket_route

__all__ = [
    "READERS",
    "caller_of",
    "create_guarded_app",
    "message_response",
    "read_message",
    "route",
    "socket_route",
]
