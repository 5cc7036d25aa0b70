"""Cut the real recordings that the built pages play, so that the site serves them itself.

python scripts/cut_excerpts.py SITE

A stored notebook names only the seconds of a public file. The file comes from the data folder, the cache or the
network. If it cannot be had, the page keeps the credit and its link, and has no player.
"""

import html
import json
import re
import sys
from functools import cache
from pathlib import Path

from xvrep_nb.basics.cache import fingerprint
from xvrep_nb.basics.downloads import try_fetch
from xvrep_nb.basics.excerpts import cut

PLAYER = re.compile(r'(<audio [^>]*?) src="[^"]*" data-excerpt="([^"]*)">\s*</audio>')


@cache
def at_hand(name: str) -> bool:
    """Whether a recording can be had. If not, a line says so, once."""
    return try_fetch(name, instead="The site will not play this.") is not None


def serve_excerpts(page: Path, site: Path) -> None:
    """Point each of a page's players of real music at a file under `site`/excerpts."""

    def served(player: re.Match[str]) -> str:
        arguments = json.loads(html.unescape(player[2]))
        if not at_hand(arguments["name"]):
            return "<em>This site was built without the recording.</em>"
        file = site / "excerpts" / f"{fingerprint(arguments)}.mp3"
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(cut(**arguments))
        opening = player[1].replace('preload="none"', 'preload="metadata"')
        return f'{opening} src="{file.relative_to(page.parent, walk_up=True).as_posix()}"></audio>'

    page.write_text(PLAYER.sub(served, page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    for path in sorted(Path(sys.argv[1]).rglob("*.html")):
        serve_excerpts(path, Path(sys.argv[1]))
