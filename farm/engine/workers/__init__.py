"""The threads that work a device. They act on orders, and answer with messages."""
