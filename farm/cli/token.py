"""`farm token`."""

from contextlib import suppress

import click

from farm.cli.options import format_option, place_options
from farm.cli.places import runs_dir


@click.group()
@place_options
def token() -> None:
    """Say who may use a server that has workers."""


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["read", "run", "worker"]),
    required=True,
    help="read sees runs. run also starts them, and so runs code on the devices. worker is for "
    "the lab host called NAME.",
)
@place_options
def create(name: str, role: str) -> None:
    """Make a token, and print it this once."""
    from farm.cli.terminal import tell, write_text
    from farm.core.errors import FarmError
    from farm.lab.tokens import Role, Tokens
    from farm.store.folder import prepare_folder

    folder = runs_dir(create=True)
    with suppress(OSError):  # Making the token then says what is wrong with the folder.
        prepare_folder(folder)
    tokens = Tokens(folder)
    secret = tokens.create(name, Role(role))
    try:
        write_text(f"{secret}\n", None)
    except FarmError:
        tokens.revoke(name)  # Nobody has it, and it would keep the name.
        raise
    tell(f"This token is for the server of {folder}, and cannot be shown again.")


@token.command("list")
@format_option("terminal", "json")
@place_options
def list_(format: str) -> None:
    """Show the name and the role of each token."""
    from farm.cli.terminal import stdout_page, tell, write_text
    from farm.lab.tokens import Tokens
    from farm.reports.ci_commands import inert_json

    folder = runs_dir(create=True)
    found = Tokens(folder).all()
    if format == "json":
        listed = [
            {"name": each.name, "role": each.role, "created": f"{each.created:%Y-%m-%dT%H:%M:%SZ}"}
            for each in found
        ]
        write_text(inert_json({"tokens": listed}) + "\n", None)
    elif found:
        rows = [(each.name, each.role, f"{each.created:%Y-%m-%d %H:%M}") for each in found]
        stdout_page().columns([("name", "role", "created (UTC)"), *rows])
    else:
        tell(f"There are no tokens in {folder}.")


@token.command()
@click.argument("name")
@place_options
def revoke(name: str) -> None:
    """End a token at once, with its connections and its browsers' sign-ins."""
    from farm.cli.terminal import tell
    from farm.lab.tokens import Tokens

    Tokens(runs_dir(create=True)).revoke(name)
    tell(f"Revoked {name}.")
