"""Real servers on loopback that stand in for a lab's boards and phones."""

from tests.lab.adb import Adbd
from tests.lab.host import Unavailable
from tests.lab.machine import Local, Machine, Server
from tests.lab.ssh import Dropbear, Sshd

__all__ = ["Adbd", "Dropbear", "Local", "Machine", "Server", "Sshd", "Unavailable"]
