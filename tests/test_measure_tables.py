"""Measure tables as people save them, and the alignments that they give."""

import numpy as np
import pytest

from xvrep_nb.basics.errors import InputError
from xvrep_nb.versions.measures import align_measures, read_measures

CLEAN = "start;measure\n0.25;0.75\n1.5;1\n4;2\n"
FORMS = {
    "clean": CLEAN,
    "commas": CLEAN.replace(";", ","),
    "tabs": CLEAN.replace(";", "\t"),
    "spaces": CLEAN.replace(";", "   "),
    "decimal commas": CLEAN.replace(".", ","),
    "quoted decimal commas": '"start","measure"\n"0,25","0,75"\n"1,5",1\n4,2\n',
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "order and case": "MEASURE; Start (s) ;remark\n0.75;0.25;upbeat\n1;1.5;\n2;4\n",
    "title and empty rows": "Dvořák 9, start of each measure;\n;\n" + CLEAN.replace("\n", "\n;\n\n"),
    "unsorted, with a row twice": "start;measure\n4;2\n0.25;0.75\n1.5;1\n4;2\n",
    "Audacity points": "0.250000\t0.250000\t0.75\n1.500000\t1.500000\t1\n4.000000\t4.000000\t2\n",
    "Audacity regions": "0,25\t1,5\t0.75\n\\\t100\t200\n1,5\t4\t1\n4\t6\t2\n",
    "Sonic Visualiser": '0.250000000,"0.75"\n1.500000000,"1"\n4.000000000,"2"\n',
    "Sonic Visualiser with a header": "TIME,LABEL\n0.25,0.75\n1.5,1\n4,2\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(tmp_path, form):
    (path := tmp_path / "take.csv").write_bytes(FORMS[form].encode())
    assert read_measures(path).to_dict("list") == {"start": [0.25, 1.5, 4], "measure": [0.75, 1, 2]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"start,measure\n0,25,1\n1,5,2\n", "line 2.*decimal commas"),
        (b"start;measure\n0:01.5;1\n0:04;2\n", "line 2.*time in seconds"),
        (b"start;measure\n998,5;1\n1.001;2\n", "line 3.*decimal mark"),
        (b"start;measure\n1.5;1\n4;\n", "line 3.*measure number"),
        (b"start;measure\n#N/A;1\n4;2\n6;3\n", "line 2.*time in seconds"),
        (b"0.5,New Point\n1.5,New Point\n", "line 1.*measure number"),
        (b"start;measure\n1.5;1\n1.5;2\n", "line 3.*same time"),
        (b"start;measure\n1.5;1\n4410000;2\n", "line 3.*in seconds"),
        (b"1;0.5\n2;3.5\n", "Add a header"),
        (b"FRAME,LABEL\n44100,1\n88200,2\n", "no line names the columns"),
        (b"start;measure\n", "at least two rows"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, content, cause):
    (path := tmp_path / "take.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"take.csv.*{cause}"):
        read_measures(path)


def aligned(folder, a, b):
    """The alignment of two tables, each given as (starts, measures)."""
    for name, columns in {"a": a, "b": b}.items():
        rows = [f"{start};{measure}" for start, measure in zip(*columns, strict=True)]
        (folder / f"{name}.csv").write_text("\n".join(["start;measure", *rows]))
    return align_measures(folder / "a.csv", folder / "b.csv")


def played(measures, seconds):
    return np.arange(len(measures)) * seconds, measures


REPEATED = [1, 2, 3, 4, 1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("a", "b", "spans"),
    [
        (played(REPEATED, 2), played(REPEATED, 3), [[0, 18, 0, 27]]),
        (played(REPEATED, 2), played(range(1, 7), 3), [[8, 18, 0, 15]]),
        (played([1, 2, 3, 4, 3, 4, 5, 6], 2), played(range(1, 7), 2), [[0, 6, 0, 6], [12, 14, 8, 10]]),
        (played(range(1, 9), 2), played(range(5, 20), 3), [[8, 14, 0, 9]]),
        (played(range(1, 9), 2), played([1, 2, 3, 6, 7, 8], 2), [[0, 4, 0, 4], [10, 14, 6, 10]]),
        (played(np.arange(1, 5.1, 0.25), 0.5), played(range(1, 6), 3), [[0, 8, 0, 12]]),
        (played([1, 5, 9, 13], 8), played(range(1, 14), 3), [[0, 24, 0, 36]]),
        (played(range(1, 7), 2), ([0, 2, 4, 40, 42, 44], range(1, 7)), [[0, 4, 0, 4], [6, 10, 40, 44]]),
    ],
    ids=["both repeat", "one repeats", "inner repeat", "overlap", "cut", "fractions", "sparse", "unlisted repeat"],
)
def test_only_what_both_versions_play_is_aligned(tmp_path, a, b, spans):
    np.testing.assert_allclose(aligned(tmp_path, a, b).spans, spans)
    np.testing.assert_allclose(aligned(tmp_path, b, a).inverse().spans, spans)


def test_tables_of_different_measures_are_refused(tmp_path):
    with pytest.raises(InputError, match="a.csv and .*b.csv have no run of measures in common.*1 to 4 and 11 to 14"):
        aligned(tmp_path, played(range(1, 5), 2), played(range(11, 15), 2))


def test_the_winterreise_tables_map_each_measure_to_its_partner(data):
    tables = [data / "recordings/winterreise_03" / name for name in ("HU33.csv", "SC06.csv")]
    a, b = (read_measures(table)["start"] for table in tables)
    np.testing.assert_allclose(align_measures(*tables)(a), b)
