"""Write README.md and its figure from nbs/index.ipynb and the outputs stored there.

python scripts/readme.py

Players are left out, since a README cannot hold sound.
"""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
FIGURE = "images/overview.png"  # under nbs/


def blocks(cell: dict[str, Any]) -> Iterator[str]:
    """What a cell shows on the site, as Markdown."""
    source = "".join(cell["source"])
    if cell["cell_type"] == "markdown":
        yield source
        return
    options = dict(re.findall(r"(?m)^#\| *([\w-]+):? *(.*)", source))
    if "hide" in options:
        return
    if options.get("echo") != "false":
        code = re.sub(r"(?m)^#\|.*\n", "", source)
        yield f"```python\n{code}\n```"
    for data in [output.get("data", {}) for output in cell["outputs"]]:
        if "image/png" in data:
            (ROOT / "nbs" / FIGURE).write_bytes(base64.b64decode("".join(data["image/png"])))
            yield f"![{options['fig-alt']}]({FIGURE})"
        elif "text/markdown" in data:
            yield "".join(data["text/markdown"])


def main() -> None:
    """Join the cells, with links that start at the top of the repository."""
    cells = json.loads((ROOT / "nbs/index.ipynb").read_bytes())["cells"]
    text = "\n\n".join(block.strip() for cell in cells for block in blocks(cell))
    text = re.sub(r"\]\((?!https?:|#)", "](nbs/", text).replace(
        "`CONTRIBUTING.md`", "[CONTRIBUTING.md](CONTRIBUTING.md)"
    )
    note = "<!-- Made by `make readme` from nbs/index.ipynb. Edit that notebook. -->"
    (ROOT / "README.md").write_text(f"{text}\n\n{note}\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
