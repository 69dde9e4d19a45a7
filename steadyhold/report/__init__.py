"""Control-performance reports: one HTML page, and the same figures as JSON and CSV."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

from steadyhold.report import formats
from steadyhold.report.document import Note, Plot, Section
from steadyhold.report.drawing import Chart
from steadyhold.report.sections import SECTIONS
from steadyhold.report.sections.verdict import headline
from steadyhold.report.study import Options, Source, Study
from steadyhold.report.sweeps import planned_sweeps
from steadyhold_core.errors import InputError, suggest
from steadyhold_core.files import PathLike, check_writable, replacing, write_text
from steadyhold_core.progress import task
from steadyhold_recognizer.tables import write_table


class Report:
    """A report on a scenario, a run or a campaign. Nothing is simulated until it is read or saved.

    `sections` limits it to some parts; the verdict is always there. docs/api.md lists the other options.
    """

    def __init__(self, source: Source, *, sections: Sequence[str] | None = None, **options: Any) -> None:
        wanted = list(SECTIONS) if sections is None else [sections] if isinstance(sections, str) else sections
        for key in wanted:
            if key not in SECTIONS:
                raise InputError(f"{key}: a report has no such section. {suggest(key, SECTIONS)}")
        self._keys = [key for key in SECTIONS if key in (*wanted, "verdict")]
        self._study = Study(source, Options(**options))
        if self._study.options.sweeps:  # A slip in them should show before the work.
            planned_sweeps(self._study.scenario, self._study.options.sweeps)
        self._pictures: dict[tuple[str, str], bytes] = {}

    def __repr__(self) -> str:
        return f"<Report on {self._study.scenario.name}>"

    def __str__(self) -> str:
        """The verdict in words."""
        verdict = "{scenario} under {controller}: {result}. {headline}.".format(**self._heading)
        return "\n  ".join([verdict, *self._heading["findings"]])

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.html)}" style="width:100%;height:50em;border:0"></iframe>'

    @property
    def passed(self) -> bool:
        return self._study.judged.passed

    @cached_property
    def data(self) -> dict[str, Any]:
        """Every figure and sentence, as the JSON file has them."""
        return formats.as_data(self._heading, self._sections)

    @cached_property
    def html(self) -> str:
        return formats.as_html(self._heading, self._sections, self._encoded("svg"))

    @property
    def plots(self) -> list[str]:
        """The names that `plot` takes."""
        return list(self._plots)

    def plot(self, name: str) -> Chart:
        """One of the report's plots, as a new matplotlib figure."""
        if name not in self._plots:
            raise InputError(f"{name}: this report has no such plot. {suggest(name, self._plots)}")
        return self._plots[name].draw()

    def save(self, path: PathLike) -> None:
        """Write the page, or its figures, as the name's ending says: .html, .json or .csv."""
        kind = _kind_of(path)
        if kind == ".csv":
            write_table(path, formats.CSV_HEADER, formats.as_rows(self._sections))
        elif kind == ".json":
            write_text(path, json.dumps(self.data, indent=1, ensure_ascii=False) + "\n")
        else:
            write_text(path, self.html)

    def save_plots(self, folder: PathLike, kind: str = "png") -> None:
        """Write each plot to `folder`, as png or svg."""
        for name, picture in self._encoded(_picture_kind(kind)).items():
            with replacing(Path(folder) / f"{name}.{kind}") as scratch:
                scratch.write_bytes(picture)

    @cached_property
    def _sections(self) -> dict[str, Section]:
        study = self._study
        sections = {key: section for key in self._keys if (section := SECTIONS[key](study))}
        for section in sections.values():  # Notes quote errors, which say where a file is.
            section.blocks = [
                Note(study.without_folders(block.text)) if isinstance(block, Note) else block
                for block in section.blocks
            ]
        return sections

    @cached_property
    def _plots(self) -> dict[str, Plot]:
        blocks = (block for section in self._sections.values() for block in section.blocks)
        return {block.key: block for block in blocks if isinstance(block, Plot)}

    @cached_property
    def _heading(self) -> dict[str, Any]:
        study = self._study
        return {
            "title": study.scenario.title,
            "scenario": study.scenario.name,
            "expect": study.scenario.spec.expect,
            "controller": study.controller.name,
            "seed": study.seed,
            "passed": self.passed,
            "result": study.judged.judgement.result,
            "unjudged": study.judged.judgement.unjudged,
            "headline": headline(study),
            "findings": [finding for section in self._sections.values() for finding in section.findings],
        }

    def _encoded(self, kind: str) -> dict[str, bytes]:
        plots = self._plots
        with task("Drawing the plots") as report:
            for done, name in enumerate(plots, 1):
                if (name, kind) not in self._pictures:
                    self._pictures[name, kind] = self.plot(name).encoded(kind)
                report(done / len(plots))
        return {name: self._pictures[name, kind] for name in plots}


def write_report(
    source: Source,
    out: PathLike | Iterable[PathLike],
    *,
    plots: PathLike | None = None,
    plot_format: str = "png",
    **options: Any,
) -> Report:
    """Report on a scenario, a run or a campaign, or on the file or shipped name of one.

    `out` is one or more files ending in .html, .json or .csv, and `plots` a folder for the pictures. The other
    options are those of `Report`.
    """
    paths = [out] if isinstance(out, str) or not isinstance(out, Iterable) else list(out)
    for path in paths:
        _kind_of(path)
        check_writable(path)
    _picture_kind(plot_format)
    if plots is not None:
        check_writable(Path(plots) / f"plot.{plot_format}")
    report = Report(source, **options)
    for path in paths:
        report.save(path)
    if plots is not None:
        report.save_plots(plots, plot_format)
    return report


def _kind_of(path: PathLike) -> str:
    kind = Path(path).suffix.lower()
    if kind not in (".html", ".htm", ".json", ".csv"):
        raise InputError(f"{path}: a report's name ends in .html, .json or .csv. For a PDF, print the page.")
    return kind


def _picture_kind(kind: str) -> str:
    if kind not in ("png", "svg"):
        raise InputError(f"plot format = {kind!r}. Give png or svg.")
    return kind
