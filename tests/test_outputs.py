"""No command replaces or deletes what it did not write for the same input."""

import errno
import shutil
from pathlib import Path

import pytest

import xvrep_nb as xv
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.tools.cli import main
from xvrep_nb.tools.outputs import Output, writing_table


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files, source="a.wav", folder="out", **options):
    with Output(Path(folder), ["*.csv"], "a result", [Path(source)], **options).writing() as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(content)


def held(folder="out"):
    files = [path for path in Path(folder).rglob("*") if path.is_file() and path.parent.name != ".xvrep"]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_second_run_replaces_its_own_files_and_removes_those_that_it_no_longer_makes():
    write({"kept.csv": "1", "stale.csv": "1", "deep/page.html": "1"})
    Path("out/notes.txt").write_text("mine")
    write({"kept.csv": "2", "deep/page.html": "2"})
    assert held() == {"kept.csv": b"2", "deep/page.html": b"2", "notes.txt": b"mine"}
    assert len(list(Path("out/.xvrep").iterdir())) == 2


@pytest.mark.parametrize("name", ["table.csv", "not declared.html"])
@pytest.mark.parametrize(("source", "edit"), [("b.wav", False), ("a.wav", True)])
def test_results_of_another_input_and_edited_ones_stay_unless_asked(name, source, edit):
    write({name: "first"})
    if edit:
        Path("out", name).write_text("edited")
    before = held()
    with pytest.raises(xv.InputError, match=f"{name}: .* would be lost"):
        write({"a.txt": "new", name: "second"}, source)
    assert held() == before
    write({name: "second"}, source, overwrite=True)
    assert held() == {name: b"second"}


def test_overwrite_deletes_nothing():
    write({"other.csv": "1"})
    write({"table.csv": "2"}, "b.wav", overwrite=True)
    assert held().keys() == {"other.csv", "table.csv"}


def test_a_moved_project_still_knows_its_files():
    write({"table.csv": "1"}, "old/a.wav", "old/out")
    Path("old").rename("new")
    write({"table.csv": "2"}, Path("new/a.wav").absolute(), "new/out")
    assert held("new/out") == {"table.csv": b"2"}


def test_a_failure_leaves_no_trace_and_names_the_final_file():
    with pytest.raises(OSError) as caught, writing_table(Path("new/[1].csv"), "a table", []) as draft:
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device", str(draft))
    assert Path(caught.value.filename) == Path("new/[1].csv") and not list(Path().iterdir())


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("evaluate corpus -o out", name) for name in ("measures.csv", "boundaries.csv", "table2.csv", "figure4.png")),
        ("demo -o out", "training_cv.png"),
        ("align a.wav b.wav -o out/path[1].csv", "path[1].csv"),
        ("search a.wav 1 2 b.wav -o out/hits.csv", "hits.csv"),
        ("compare a.wav b.wav -o out", "measures.csv"),
        ("techniques a.wav -o out/t.csv", "t.csv"),
        ("study questions -o out", "questions.csv"),
        ("singing -o out --repeats 1", "representations_singers_f1.csv"),
    ],
)
def test_a_command_stops_before_its_work_if_a_file_of_yours_is_in_the_way(capsys, command, name):
    Path("out").mkdir()
    Path("out", name).write_text("seconds_a,mine")
    assert main(command.split()) == 1
    assert f"{name}: this is not" in capsys.readouterr().err and held() == {name: b"seconds_a,mine"}


def test_a_search_of_other_files_keeps_the_first_hits(capsys):
    query = ["search", str(xv.example()), "0:02", "0:09", "--nearest", "-o", "out/hits.csv"]
    assert main([*query[:4], str(xv.example(1)), *query[4:]]) == 0
    first = held()
    assert first.keys() == {"hits.csv", "hits.html"}
    assert main([*query[:4], str(xv.example(2)), *query[4:]]) == 1 and held() == first


def test_namesakes_keep_their_results_from_one_call_to_the_next(capsys):
    for version, conductor in enumerate(["karajan", "bernstein"]):
        save_audio(f"{conductor}/01.wav", xv.load_audio(xv.example(version))[:100_000], sr=22_050)
    assert main(["analyze", "karajan/01.wav", "-o", "out"]) == 0
    first = held("out/01")
    for conductors in (["bernstein"], ["bernstein", "karajan"]):
        assert main(["analyze", *(f"{name}/01.wav" for name in conductors), "-o", "out"]) == 0
        assert held("out/01")["instruments.csv"] == first["instruments.csv"] != held("out/01-2")["instruments.csv"]
    assert [Path(line).parent.name for line in capsys.readouterr().out.splitlines()] == ["01", "01-2", "01-2", "01"]
    shutil.copy("bernstein/01.wav", "karajan/01.wav")  # exported again under the same name
    assert main(["analyze", "karajan/01.wav", "-o", "out"]) == 0
    assert held("out/01")["instruments.csv"] == held("out/01-2")["instruments.csv"]
