"""Git repositories to search."""

import subprocess

SETTINGS = ("user.name=farm", "user.email=farm@localhost", "protocol.file.allow=always")


class Source:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        settings = [word for setting in SETTINGS for word in ("-c", setting)]
        command = ["git", "-C", self.folder, *settings, *arguments]
        return subprocess.check_output(command, text=True).strip()

    def commit(self, subject, files=None):
        for name, text in (files or {}).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")
