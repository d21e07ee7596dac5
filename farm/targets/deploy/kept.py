"""A bundle that an earlier run deployed, of which the host may have nothing but the hash."""

from shlex import quote

from farm.targets.deploy.home import Home
from farm.targets.deploy.image import FILES, MANIFEST, Text, mtime_for, parse_manifests
from farm.targets.deploy.survey import survey
from farm.targets.shell import Shell


def kept_root(shell: Shell, workdir: str, bundle_hash: str) -> str | None:
    """Its top folder on the device, if every file is still as it was deployed."""
    home = Home(shell, workdir, bundle_hash)
    read = shell.run(f"cat {quote(f'{home.path}/{MANIFEST}')}")
    if read.status:
        return None
    digests = {MANIFEST: Text(read.output).digest}
    for digest, path in parse_manifests(read.output):
        digests[path.removeprefix(f"../{bundle_hash}/")] = digest
    times = {path: found.mtime for path, found in survey(home).items()}
    is_whole = all(times.get(path) == mtime_for(digest) for path, digest in digests.items())
    return f"{home.path}/{FILES}" if is_whole else None
