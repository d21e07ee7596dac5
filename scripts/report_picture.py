"""Remake the README's picture of the HTML report, from the demo."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.lab.browser import chromium, opened  # noqa: E402

FARM = [sys.executable, "-m", "farm"]
PICTURE = ROOT / "docs/images/report.png"
WIDTH = 1100


def photograph(report: Path) -> None:
    """From the top to the end of the first cause."""
    with (
        chromium() as browser,
        opened(browser, report, viewport={"width": WIDTH, "height": 800}) as page,
    ):
        cause = page.locator("#causes article").first.bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": cause["y"] + cause["height"]}
        page.screenshot(path=PICTURE, full_page=True, clip=top)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", nargs="?", type=Path, help="a folder that `farm demo` has made")
    demo = parser.parse_args().demo
    with TemporaryDirectory(prefix="farm-picture-") as scratch:
        if demo is None:
            demo = Path(scratch, "demo")
            subprocess.run([*FARM, "demo", demo], check=True)
        report = Path(scratch, "report.html")
        options = ["--config", demo / "farm.yaml", "--format", "html", "-o", report]
        subprocess.run([*FARM, "report", *options], check=True)
        photograph(report)
    print(f"{PICTURE}: {PICTURE.stat().st_size // 1000} kB")
