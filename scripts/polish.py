"""What happens to each cell between nbdev and Quarto.

`pyproject.toml` tells nbdev to pass each notebook through `Polish`.
No cell is run. The pages link to each other by relative paths and ask no other host for anything, so they work at any
address, and in a room with no network.

- A name in backticks becomes a link to its entry. A name that two modules export is left alone, unless one of them is
  the `xv.` name. So is a plain word from another notebook, such as "settings", which may mean something else here.
- Names in code get their links in the browser, from `nbs/site.html`.
- Each exported function or class gets a heading. Where a lesson does not show its source, an outline stands in for it.
- nbdev takes the title and the description from the first cell and drops the rest of it, so a lesson's opening moves to
  a cell of its own.
- For an HTML output, Quarto loads jQuery and RequireJS from the network. Ours need neither, so they reach Quarto as raw
  blocks of Markdown.
- Quarto reads a figure's alt text as YAML, so it gets quotes, and may then hold a colon.
"""

import ast
import json
import re
from functools import cache
from importlib import import_module
from typing import Any

import xvrep_nb


@cache
def api_pages() -> dict[str, str]:
    "The entry of each exported name, as a path from the top of the site."
    found: dict[str, list[str]] = {}
    public = {}
    for module, symbols in import_module("xvrep_nb._modidx").d["syms"].items():
        for symbol, (page, _) in symbols.items():
            name = symbol.removeprefix(f"{module}.")
            if not re.search(r"^_|\.", name):
                found.setdefault(name, []).append(f"/{page.partition('#')[0]}#api-{name}")
                if module == f"xvrep_nb.{xvrep_nb._HOMES.get(name)}":
                    public[name] = public[f"xv.{name}"] = found[name][-1]
    return {name: pages[0] for name, pages in found.items() if len(pages) == 1} | public


def entries_in_code(
    code: str,  # all of a notebook's code
    module: str,  # what it exports to, if anything
) -> dict[str, str]:
    "The entry of each name of the package that the code defines, imports or takes from `xv`."
    index = import_module("xvrep_nb._modidx").d["syms"]
    symbols = {symbol: page for module in index.values() for symbol, (page, _) in module.items()}
    named = {f"xv.{name}": f"xvrep_nb.{home}.{name}" for name, home in xvrep_nb._HOMES.items() if f"xv.{name}" in code}
    for node in ast.parse(code).body:
        if isinstance(node, ast.ImportFrom):
            named |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            named[node.name] = f"xvrep_nb.{module}.{node.name}"
    entries = {}
    for name, symbol in named.items():
        last = symbol.rpartition(".")[2]
        if symbol in symbols and not last.startswith("_"):
            entries[name] = f"{symbols[symbol].partition('#')[0]}#api-{last}"
        elif symbol.startswith("xvrep_nb.") and last in api_pages():  # Its module takes it from another.
            entries[name] = api_pages()[last].removeprefix("/")
    return entries


def link_names(
    markdown: str,  # the text of a cell
    pages: dict[str, str],  # where each name is documented
) -> str:
    "`markdown` with a link on each known name that is not in a code block, a heading or a link already."

    def link(match: re.Match[str]) -> str:
        name = (match["name"] or "").removesuffix("()")
        page = pages.get(name.partition(".")[0] if name[:1].isupper() else name)  # A method is found under its class.
        return f"[{match[0]}]({page})" if page else match[0]

    return re.sub(r"(?m)^```(?s:.*?)^```|^#+ .*|\[[^\[\]]*\]\(|`(?P<name>[^`]+)`", link, markdown)


def outline(
    node: ast.FunctionDef | ast.ClassDef,  # a definition
    lines: list[str],  # the source that it was parsed from
) -> str:
    "The definition without its bodies and private methods."
    first = min(part.lineno for part in [node, *node.decorator_list])
    last = node.body[0].end_lineno if ast.get_docstring(node) else node.body[0].lineno - 1
    parts = lines[first - 1 : last]
    for member in node.body if isinstance(node, ast.ClassDef) else []:
        if isinstance(member, ast.AnnAssign):
            parts += lines[member.lineno - 1 : member.end_lineno]
        elif isinstance(member, ast.FunctionDef) and re.match("[a-z]|__init__|__call__", member.name):
            parts += ["", outline(member, lines)]
    return "\n".join(parts)


def _only_imports(node: ast.stmt) -> bool:
    return (
        all(map(_only_imports, node.body))
        if isinstance(node, ast.If)
        else isinstance(node, ast.Import | ast.ImportFrom)
    )


def _folded(summary: str, source: str) -> str:
    source = re.sub(r"(?m)^#\|.*\n", "", source)
    return f'<details class="code-fold"><summary>{summary}</summary>\n\n````python\n{source}\n````\n\n</details>'


def _entries(source: str, module: str, taught: bool) -> str:
    "The Markdown that goes before an exported cell. nbdev drops the cell itself, unless it is taught."
    parts = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            parts.append(f"### [xvrep_nb.{module}.]{{.module}}{node.name} {{#api-{node.name} .api}}")
            parts += [] if taught else [f"````python\n{outline(node, source.splitlines())}\n````"]
    return "\n\n".join(
        parts if taught else [*parts, _folded("Source" if parts else "Source of constants and helpers", source)]
    )


class Polish:
    "An nbdev processor that makes a notebook ready for Quarto."

    def __init__(
        self,
        nb: Any,  # gets its new cells at once, before nbdev's own processors run
    ) -> None:
        first, *others = nb.cells
        cells = [first]
        module = ""
        imports: list[str] = []

        def add(markdown: str) -> None:
            cells.append(type(first)(len(cells), {"cell_type": "markdown", "metadata": {}, "source": markdown}))
            cells[-1].directives_ = {}

        if opening := re.fullmatch(r"(# .*\n+> .*)\n+((?s:.+))", first.source):
            first.source = opening[1]
            add(opening[2])
        for cell in others:
            directives = cell.directives_ if cell.cell_type == "code" else {"hide": ""}
            module = directives.get("default_exp", module)
            body = [] if "hide" in directives else ast.parse(cell.source).body
            if body and all(map(_only_imports, body)):
                imports.append(cell.source)
                if len(imports) == 1:
                    add("")
                    folded_imports = cells[-1]
                folded_imports.source = _folded("Imports", "\n\n".join(imports))
                continue
            if directives.keys() & {"export", "exports"}:
                add(_entries(cell.source, module, "exports" in directives))
            cells.append(cell)
        code = "\n".join(cell.source for cell in others if cell.cell_type == "code")
        entries = json.dumps(entries_in_code(code, module))
        add(f'```{{=html}}\n<script id="api-entries" type="application/json">{entries}</script>\n```')
        nb.cells = cells
        own = {*re.findall(r"\{#api-(\w+)", "".join(cell.source for cell in cells)), *xvrep_nb.__all__}
        self.pages = {
            name: page for name, page in api_pages().items() if name in own or not re.fullmatch("[a-z]+", name)
        }

    def __call__(self, cell: Any) -> None:
        "Link the names in a cell's text, quote its alt text, and turn its HTML outputs into raw blocks."
        if cell.cell_type == "markdown":
            cell.source = link_names(cell.source, self.pages)
        elif cell.cell_type == "code":
            cell.source = re.sub(r'(?m)(?<=^#\| fig-alt: )[^"\n].*', lambda text: json.dumps(text[0]), cell.source)
        for output in cell.get("outputs", []):
            if "text/html" in (data := output.get("data", {})):
                output["data"] = {"text/markdown": f"```{{=html}}\n{''.join(data['text/html'])}\n```\n"}
