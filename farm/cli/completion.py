"""`farm completion`, and the names in the config that it offers."""

from collections.abc import Callable

import click

from farm.cli.places import chosen_config
from farm.core.errors import FarmError


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes farm's commands, targets, versions, backends and models.

    \b
    bash, zsh:  eval "$(farm completion bash)"
    fish:       farm completion fish | source
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "farm", "_FARM_COMPLETE").source())


def completing(kind: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
        try:
            with context.scope(cleanup=False):
                config = chosen_config()
        except FarmError:
            return []
        names = {
            "targets": [target.name for target in config.targets],
            "tflite": [*config.tflite],
            "backends": [*config.known_backends, "common"],
            "axes": [f"{axis}={value}" for axis, values in config.axes for value in values],
            "devices": [device.name for target in config.targets for device in target.devices],
            "models": [model.name for model in config.models],
        }
        before, comma, last = typed.rpartition(",")
        fitting = (name for name in names.get(kind, ()) if name.lower().startswith(last.lower()))
        return [before + comma + name for name in fitting]

    return complete
