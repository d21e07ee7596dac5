"""The state folder, which holds the store and stays out of git."""

from pathlib import Path

FILE_NAME = "runs.sqlite"


def prepare_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    gitignore = folder / ".gitignore"
    if not gitignore.exists():
        # `--state .` must not hide the user's own files from git.
        shared = any(not entry.name.startswith(FILE_NAME) for entry in folder.iterdir())
        gitignore.write_text(f"/.gitignore\n/{FILE_NAME}*\n" if shared else "*\n")
