"""The Alignment class and its file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xvrep_nb.basics.errors import InputError
from xvrep_nb.versions.alignment import Alignment, load_alignment

STORED = Path(__file__).parent / "stored" / "alignment_1.csv"


@st.composite
def alignments(draw):
    step = st.tuples(st.floats(0.01, 600), st.floats(0.01, 600))
    runs = draw(st.lists(st.lists(step, min_size=2, max_size=8), min_size=1, max_size=4))
    points = np.cumsum(np.concatenate(runs), axis=0).T
    passages = np.split(points, np.cumsum([len(run) for run in runs])[:-1], axis=1)
    return Alignment(tuple(passages), draw(st.integers(-6, 6)))


@given(alignments())
def test_an_alignment_is_monotonic_and_inverts(alignment):
    times = np.union1d(np.linspace(0, alignment.spans[-1, 1] + 1, 300), alignment.spans[:, :2])
    mapped = alignment(times)
    inside = ((times[:, None] >= alignment.spans[:, 0]) & (times[:, None] <= alignment.spans[:, 1])).any(axis=1)
    np.testing.assert_array_equal(np.isfinite(mapped), inside)
    assert (np.diff(mapped[inside]) >= 0).all()
    np.testing.assert_allclose(alignment.inverse()(mapped[inside]), times[inside], atol=1e-6)
    assert alignment.inverse().transposition == -alignment.transposition


@given(alignment=alignments())
def test_saving_and_loading_changes_nothing(tmp_path_factory, alignment):
    alignment.save(path := tmp_path_factory.mktemp("saved") / "path.csv")
    again = load_alignment(path)
    assert again.transposition == alignment.transposition
    assert [part.tolist() for part in again.passages] == [part.tolist() for part in alignment.passages]
    np.testing.assert_allclose(pd.read_csv(path).iloc[:, :2].T, np.hstack(alignment.passages))


def test_numbers_give_numbers_and_arrays_keep_their_shape():
    alignment = Alignment.from_points([0, 10], [0, 20])
    assert isinstance(alignment(3), float) and alignment(3) == 6
    np.testing.assert_array_equal(alignment([[1, -1], [np.nan, 11]]), [[2, np.nan], [np.nan, np.nan]])
    assert alignment([]).shape == (0,)


@pytest.mark.parametrize(
    ("times_a", "times_b", "cause"),
    [
        ([0, 1, 2], [0, 2, 1], "must rise"),
        ([0, np.inf], [0, 1], "finite"),
        ([0, 1], [0, 1, 2], "differ in shape"),
        ([0, np.nan, 2], [0, 1, 2], "at least two"),
        ([], [], "at least two"),
    ],
)
def test_points_that_are_no_alignment_are_refused(times_a, times_b, cause):
    with pytest.raises(InputError, match=cause):
        Alignment.from_points(times_a, times_b)


def test_a_file_of_the_first_format_opens():
    alignment = load_alignment(STORED)
    np.testing.assert_array_equal(alignment([4.5, 15, 3600.125]), [6.25, np.nan, 3400.5])
    assert alignment.transposition == -2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (",1\n", ",2\n", "format version is 2"),
        ("seconds_a,seconds_b,passage,transposition,format_version", "start;measure", "not a saved alignment"),
        ("6.25", "", "is not a value of seconds_b"),
        ("6.25", "60.25", "must rise"),
        (STORED.read_text().partition("\n")[2], "", "at least two pairs"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, old, new, cause):
    (path := tmp_path / "path.csv").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"path.csv[:,] .*{cause}"):
        load_alignment(path)


@pytest.mark.parametrize(
    ("title", "separator", "decimal"),
    [("", ";", ","), ("", "\t", "."), ("sep=;\n", ";", "."), ("Takes 1, 2\n\n", ",", ".")],
)
def test_a_file_that_a_spreadsheet_saved_again_opens(tmp_path, title, separator, decimal):
    text = title + STORED.read_text().replace(",", separator).replace(".", decimal)
    (path := tmp_path / "path.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    np.testing.assert_array_equal(load_alignment(path).rows(), load_alignment(STORED).rows())
