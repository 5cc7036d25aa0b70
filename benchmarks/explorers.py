"""How long a student waits after moving a slider."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import own_recording
from common import table

from xvrep_nb.tools.lessons import lesson_names


def rows() -> list[tuple[str, int, float, float, str]]:
    """For each chapter: its moves, their median and longest seconds, and the lesson of the longest."""
    names = [name for name in lesson_names() if "explore(" in "".join(own_recording.code_cells(name))]
    chapters: dict[str, list[tuple[float, str]]] = {}
    for name, _, _, moves in own_recording.rows(names, kinds=["8 min"]):
        print(f"{name}: {max(moves):.2f} s", flush=True)
        chapter, lesson = name.split("/")
        chapters.setdefault(chapter, []).extend((seconds, lesson) for seconds in moves)
    return [
        (chapter, len(moves), float(np.median([seconds for seconds, _ in moves])), *max(moves))
        for chapter, moves in chapters.items()
    ]


def section() -> Iterator[str]:
    """The table, and its method. The lessons run in a process of their own."""
    yield (
        "Every position of every slider, in the lessons that take a student's own recording. That is an MP3 file of 8 "
        "minutes: Mozart's Concerto for Two Pianos, or a song of vocadito, repeated. A second performance is a "
        "slower copy. The explorer's cell has drawn its first view. A move lasts until picture and sound are encoded.\n"
    )
    columns = {"Chapter": "", "Moves": "{}", "Median (s)": "{:.2f}", "Slowest (s)": "{:.2f}", "In": ""}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield from table(columns, pool.submit(rows).result())
