"""Write README.md and its figure from nbs/index.ipynb and the outputs stored there.

python scripts/readme.py

Players are left out, since a README cannot hold sound. The opening figure comes after the commands that install.
"""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
FIGURES = ("images/overview.png", "images/instruments.png")  # under nbs/, in the order of the page


def blocks(cell: dict[str, Any], figures: Iterator[str]) -> Iterator[str]:
    """What a cell shows on the site, as Markdown. A figure is written under the next of the names."""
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
            figure = next(figures)
            (ROOT / "nbs" / figure).write_bytes(base64.b64decode("".join(data["image/png"])))
            yield f"![{options['fig-alt']}]({figure})"
        elif "text/markdown" in data:
            yield "".join(data["text/markdown"])


def main() -> None:
    """Join the cells, with links that start at the top of the repository."""
    cells = json.loads((ROOT / "nbs/index.ipynb").read_bytes())["cells"]
    figures = iter(FIGURES)
    text = "\n\n".join(block.strip() for cell in cells for block in blocks(cell, figures))
    text = re.sub(r"(?s)(!\[.*?)(## Install and run.*?)(?=From a recording to)", r"\2\1", text, count=1)
    text = re.sub(r"\]\((?!https?:|#)", "](nbs/", text).replace(
        "`CONTRIBUTING.md`", "[CONTRIBUTING.md](CONTRIBUTING.md)"
    )
    note = "<!-- Made by `make readme` from nbs/index.ipynb. Edit that notebook. -->"
    (ROOT / "README.md").write_text(f"{text}\n\n{note}\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
