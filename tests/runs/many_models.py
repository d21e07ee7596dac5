"""A project of tiny models, one of which can be made to misbehave."""

import shutil

from farm.bundles import bundle_of
from tests.demo.delegates import example_delegate
from tests.lab.tflite_library import launcher, tflite_library
from tests.models.networks import chain

_LAUNCHER = """\
case "$*" in *budget=*) doing=timing ;; *libexample.so*) doing=delegate ;;
  *) doing=reference ;; esac
case "$*" in */{model}/*) [ $doing != {doing} ] || {{ {act}
}} ;; esac
exec "$@"
"""


def lay_out(project, count, doing="", act=""):
    """`act` is a script that comes before net1's runner, which is "$@", in processes of one kind.

    Gives a function that writes farm.yaml, from a target and further keys.
    """
    folder = project.folder
    shutil.copytree(tflite_library(), folder / "bundle/tflite", symlinks=True)
    shutil.copy(example_delegate(), folder / "bundle/libexample.so")
    for number in range(count):
        (folder / f"net{number}.tflite").write_bytes(chain(2 + number))
    words = loader = launcher("{bundle}/tflite")  # The shell too gets the bundle's C library.
    if act:
        model = bundle_of({"model.tflite": folder / "net1.tflite"}).hash
        (folder / "act.sh").write_text(_LAUNCHER.format(model=model, doing=doing, act=act))
        words = [*loader, "/bin/sh", str(folder / "act.sh"), *loader]

    def configure(board, **keys):
        project.configure(
            {"board": board | {"backends": ["CpuRef"], "launcher": words}},
            bundle={"path": "bundle", "tests": []},
            delegate="libexample.so",
            models=["*.tflite"],
            tflite=["own"],
            **keys,
        )

    return configure
