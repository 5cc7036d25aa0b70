"""The lessons as files: handing them out, their stored outputs, and an explorer in a live kernel."""

import ast
import hashlib
import json
import re
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import run_kernel

from scripts.polish import link_names
from xvrep_nb.basics import downloads
from xvrep_nb.basics.cache import cache_size
from xvrep_nb.basics.errors import InputError
from xvrep_nb.tools.cli import main
from xvrep_nb.tools.lessons import course_folder, lesson_names, run_lesson, store_public_files, student_copy

ROOT = Path(__file__).parents[1]
NOTEBOOKS = {
    path.relative_to(course_folder()).with_suffix("").as_posix(): json.loads(path.read_bytes())
    for path in sorted([*course_folder().glob("*.ipynb"), *course_folder().glob("[0-9]_*/**/*.ipynb")])
}


def xvrep(*arguments):
    return main([str(argument) for argument in arguments])


def text(notebook, kind=None):
    return "\n".join("".join(cell["source"]) for cell in notebook["cells"] if kind in (None, cell["cell_type"]))


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    assert xvrep("lessons", folder := tmp_path_factory.mktemp("course")) == 0
    return {path: nbformat.read(path, 4) for path in folder.rglob("*") if path.is_file()}, folder


def test_a_copy_holds_the_lessons_and_pages_that_jupyter_renders(course):
    copies, folder = course
    names = {path.relative_to(folder).as_posix() for path in copies}
    assert names == {f"{name}.ipynb" for name in [*lesson_names(), "glossary", "bibliography", "papers", "limits"]}
    for path, copy in copies.items():
        nbformat.validate(copy)
        assert not re.search(r"(?m)^(#\||: |title:)", text(copy)), path
        for link in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", text(copy, "markdown")):
            assert (path.parent / link).exists(), (path, link)
    assert "**[Aliasing](0_basics/01_audio.ipynb)**: A frequency" in text(copies[folder / "glossary.ipynb"])


def test_a_copy_defines_every_name_that_it_uses(course):
    subprocess.run(
        [
            sys.executable,
            "-m",
            "ruff",
            "check",
            "--isolated",
            "--no-cache",
            "--target-version",
            "py314",
            "--select",
            "F821",
            course[1],
        ],
        check=True,
    )


def test_plumbing_becomes_an_import_unless_it_calls_taught_code():
    sources = [
        "#| default_exp signals.toy",
        "#| export\nimport math",
        "#| export\nLIMIT = 3\ndef check(x: Taught): ...",
        "#| exports\nclass Taught: ...",
        "#| export\ndef wrapper(): return _inner()",
        "#| export\ndef _inner(): return Taught()",
    ]
    cells = student_copy(nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources)]))["cells"]
    assert [(cell["source"], "jupyter" in cell["metadata"]) for cell in cells] == [
        ("import math", False),
        ("from xvrep_nb.signals.toy import LIMIT, check", False),
        ("class Taught: ...", False),
        ("# Plumbing: wrapper\ndef wrapper(): return _inner()", True),
        ("# Plumbing: _inner\ndef _inner(): return Taught()", True),
    ]


@pytest.mark.parametrize("name", lesson_names())
def test_a_lesson_has_short_cells_and_shows_most_of_its_code(name):
    cells = ["".join(cell["source"]).splitlines() for cell in NOTEBOOKS[name]["cells"] if cell["cell_type"] == "code"]
    assert max(map(len, cells)) <= 40
    code = [lines for lines in cells if re.search(r"(?m)^(def|class) ", "\n".join(lines))]
    folded, shown = (sum(len(lines) for lines in code if mark in lines) for mark in ("#| export", "#| exports"))
    assert folded <= shown / 2


def test_a_copy_never_overwrites(tmp_path, capsys):
    xvrep("lessons", folder := tmp_path / "Übung 1")
    mine, lost = folder / "0_basics/01_audio.ipynb", folder / "0_basics/02_features.ipynb"
    mine.write_text("my work")
    lost.unlink()
    xvrep("lessons", folder, "--no-solutions")
    assert mine.read_text() == "my work" and lost.exists()
    assert re.search(r": 1\. Begin with .*\nFiles left as they were, with any solutions", capsys.readouterr().out)
    assert xvrep("lessons", mine) == 1 and "this is a file" in capsys.readouterr().err


def test_without_solutions_the_exercises_stay_and_the_copy_runs(tmp_path, monkeypatch):
    xvrep("lessons", tmp_path, "--no-solutions")
    for name in lesson_names():
        nbformat.validate(copy := nbformat.read(tmp_path / f"{name}.ipynb", 4))
        assert not re.search(r"\.verify\(|<summary>Answer", text(copy)), name
        for kept in ("**Exercise", ".check(", "\n## "):
            assert text(copy).count(kept) == text(NOTEBOOKS[name]).count(kept), name
    monkeypatch.chdir(tmp_path / "0_basics")
    run_lesson("01_audio.ipynb")


def test_a_lesson_that_fails_is_named_with_its_error(tmp_path):
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("1 / 0")]), path := tmp_path / "a.ipynb")
    with pytest.raises(InputError, match=r"a\.ipynb: the lesson stopped\. ZeroDivisionError"):
        run_lesson(path)


def test_prepare_fills_the_cache(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XVREP_CACHE", str(tmp_path))
    assert xvrep("prepare", "9_nothing") == 1 and "no lesson's name" in capsys.readouterr().err
    assert xvrep("prepare", "0_basics/01") == 0
    assert cache_size()["example"] > 1e6
    assert "1/1  0_basics/01_audio\nThe cache is ready" in capsys.readouterr().out


@pytest.fixture
def empty_server(monkeypatch):
    class NotFound(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_stored_public_files_need_neither_data_folder_nor_network(tmp_path, monkeypatch, empty_server):
    entry = {"url": f"{empty_server}/file", "sha256": hashlib.sha256(b"notes").hexdigest()}
    listed = {f"missing/{number}": entry for number in range(9)} | {"scores/here.mxl": entry}
    monkeypatch.setattr(downloads, "public_files", lambda: listed)
    monkeypatch.setenv("XVREP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XVREP_DATA", str(tmp_path))
    (tmp_path / "scores").mkdir()
    (tmp_path / "scores/here.mxl").write_bytes(b"notes")
    problems = store_public_files()
    assert len(problems) == 5 and problems[0].startswith("missing/0: could not be downloaded")
    monkeypatch.setenv("XVREP_DATA", str(tmp_path / "gone"))
    assert downloads.fetch("scores/here.mxl").read_bytes() == b"notes"


def test_an_explorer_redraws_in_a_live_kernel(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    code, _, rest = text(NOTEBOOKS["0_basics/02_features"], "code").partition("\nexplore(")
    code += f"\nwidget = explore({rest.splitlines()[0]}\ndisplay(widget)\nwidget.children[0].index = 3"
    messages = []
    with run_kernel(startup_timeout=300, cwd=tmp_path) as kernel:
        reply = kernel.execute_interactive(code, timeout=300, output_hook=messages.append)
    assert reply["content"]["status"] == "ok", reply["content"]
    shown = [message["content"]["data"] for message in messages if message["msg_type"] == "display_data"]
    assert any("application/vnd.jupyter.widget-view+json" in data for data in shown)
    views = re.findall(r'window: (\d+)" .*? src="([^"]+)"', "".join(data.get("text/html", "") for data in shown))
    assert [window for window, _ in views] == ["128", "8192"] and views[0][1] != views[1][1]


def test_stored_outputs_hold_no_error_warning_or_local_path():
    faults = []
    for name, notebook in NOTEBOOKS.items():
        for output in [output for cell in notebook["cells"] for output in cell.get("outputs", [])]:
            shown = re.sub(r'base64,[^"]*|"image/\w+": "[^"]*"|https?://[^\s"]*', "", json.dumps(output))
            found = re.search(r"\w*Warning:|(?<![\w.])/(tmp|home|root|work|Users|var)/\S*|[A-Z]:\\\\\w", shown)
            if found or output["output_type"] == "error" or output.get("name") == "stderr":
                faults.append((name, found[0] if found else shown[:200]))
    assert not faults


def test_every_lesson_has_stored_outputs_and_folded_solutions():
    cells = {name: NOTEBOOKS[name]["cells"] for name in lesson_names()}
    shows = re.compile(r"(?m)^(#\| fig-alt|explore\(|xv\.listen\(|\w+\.check\()")
    blank = [(name, cell) for name in cells for cell in cells[name] if cell.get("outputs") == []]
    assert {name for name, cell in blank if shows.search("".join(cell["source"]))} == set(), "Run `make outputs`."
    solutions = [(name, cell) for name in cells for cell in cells[name] if ".verify(" in "".join(cell["source"])]
    assert solutions
    assert {name for name, cell in solutions if not cell["metadata"].get("jupyter", {}).get("source_hidden")} == set()


def test_links_between_the_sources_lead_to_files():
    texts = {course_folder() / f"{name}.ipynb": text(notebook, "markdown") for name, notebook in NOTEBOOKS.items()}
    texts |= {path: path.read_text(encoding="utf-8") for path in [*course_folder().glob("*.qmd"), ROOT / "README.md"]}
    links = [(path, link) for path in texts for link in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", texts[path])]
    assert len(links) > 100
    assert {(path.name, link) for path, link in links if not (path.parent / link).exists()} == set()


def test_the_long_plan_has_every_lesson():
    plan = text(NOTEBOOKS["teaching"], "markdown").partition("## Six weeks")[0]
    assert [name for name in lesson_names() if f"({name}.ipynb)" not in plan] == []


@pytest.mark.parametrize(
    ("markdown", "linked"),
    [
        ("`align()` or `Score.warped`", "[`align()`](/a) or [`Score.warped`](/s)"),
        ("`x` align `y`, then `align`", "`x` align `y`, then [`align`](/a)"),
        ("[see `align`](b.ipynb)", None),
        ("## `align`", None),
        ("`align.csv`", None),
        ("```python\n`align`\n```", None),
    ],
)
def test_names_are_linked_in_prose_only(markdown, linked):
    assert link_names(markdown, {"align": "/a", "Score": "/s"}) == (linked or markdown)


def test_no_notebook_imports_what_only_developers_install():
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["dev"]
    packages = "|".join(re.match(r"\w+", requirement)[0] for requirement in extra)
    imports = re.compile(rf"(?m)^\s*(import|from) ({packages}|soundfile|numba)\b")
    assert [name for name, notebook in NOTEBOOKS.items() if imports.search(text(notebook, "code"))] == []


def title(name):
    return text(NOTEBOOKS[name], "markdown").partition("\n")[0].removeprefix("# ")


def test_a_link_that_names_a_lesson_uses_its_title():
    texts = {course_folder() / f"{name}.ipynb": text(notebook, "markdown") for name, notebook in NOTEBOOKS.items()}
    texts |= {
        path: path.read_text(encoding="utf-8")
        for path in course_folder().glob("*.qmd")
        if path.stem not in ("glossary", "limits")
    }
    titles = {(course_folder() / f"{name}.ipynb").resolve(): title(name) for name in lesson_names()}
    misnamed = set()
    for path, markdown in texts.items():
        for words, link in re.findall(r"\[([A-Z][^\[\]]*)\]\(([\w./-]+\.ipynb)\)", markdown):
            if " ".join(words.split()) not in (
                titles.get((path.parent / link).resolve(), " ".join(words.split())),
                "Start here",
            ):
                misnamed.add((path.stem, words))
    assert not misnamed
    assert len(set(titles.values())) == len(titles)


@pytest.mark.parametrize("name", lesson_names())
def test_a_lesson_gives_a_students_time(name):
    assert re.search(r"(?m)^\*Allow about \d+ minutes\.\*$", "".join(NOTEBOOKS[name]["cells"][0]["source"]))


@pytest.mark.parametrize("name", lesson_names())
def test_each_exercise_is_verified_with_two_solutions_and_named_mistakes(name):
    calls = [node for node in ast.walk(ast.parse(text(NOTEBOOKS[name], "code"))) if isinstance(node, ast.Call)]
    checks, verifies = ([c for c in calls if getattr(c.func, "attr", "") == word] for word in ("check", "verify"))
    assert len(verifies) >= len([call for call in checks if len(call.args) == 1 and not call.keywords])
    for call in verifies:
        assert len({ast.unparse(solution) for solution in call.args}) >= 2, ast.unparse(call)
        assert not isinstance(call.keywords[0].value, ast.Lambda), ast.unparse(call)


def test_each_chapter_ends_in_an_assignment_with_stages():
    last = {name.partition("/")[0]: name for name in lesson_names()}
    for name in last.values():
        assert title(name).startswith("Assignment: ")
        assert text(NOTEBOOKS[name], "code").count(".check(") >= 4, name


def test_stored_outputs_are_of_real_recordings_and_hold_no_copy_of_them():
    outputs = {name: json.dumps([cell.get("outputs") for cell in NOTEBOOKS[name]["cells"]]) for name in NOTEBOOKS}
    assert [name for name in lesson_names() if re.search("chorale stands in|Skipping this part", outputs[name])] == []
    assert [name for name, shown in outputs.items() if shown.count("data-excerpt") != shown.count('\\"credit')] == []
    assert len([name for name in lesson_names() if "data-excerpt" in outputs[name]]) >= 20
