"""The provenance of a sweep."""

from __future__ import annotations

import contextlib
import copy
from typing import Any

import numpy as np

from acausal.analysis.naming import slots_for
from acausal.analysis.runs.cases import Case, Cases
from acausal.analysis.runs.study import Study
from acausal.core.arrays import Indices
from acausal.core.errors import AcausalError, collected_warnings
from acausal.frontends.python.component import Component
from acausal.simulation.preparation import Prepared, prepare
from acausal.simulation.provenance import MOST_ENTRIES, files_of, plain, provenance_of, tables_read
from acausal.simulation.settings import Settings, with_method
from acausal.tables.piecewise import Piecewise
from acausal.tables.table import Table

_MOST_TRIED = 10


def sweep_provenance(study: Study, cases: Cases, runs: Indices) -> dict[str, Any] | None:
    """From the first of these runs whose values the model takes. It is not run again."""
    found = _prepare_first(study, cases, runs)
    return _described(study, cases, *found) if found else None


def find_input_files(study: Study, cases: Cases, runs: Indices) -> list[str]:
    """Return the paths of the files from which the tables of a sweep were read."""
    found = _prepare_first(study, cases, runs)
    tables = _collect_tables(cases, found[1]) if found else []
    return [table.facts.file.path for table in tables if table.facts.file]


def _prepare_first(study: Study, cases: Cases, runs: Indices) -> tuple[int, Prepared] | None:
    for number in runs[:_MOST_TRIED].tolist():
        with contextlib.suppress(AcausalError), collected_warnings():
            return number, _prepared(study, cases[number])
    return None


def _collect_tables(cases: Cases, run: Prepared) -> list[Piecewise]:
    swept = [table._piecewise for column in cases.columns for table in _tables_in(column)]
    return [*tables_read(run.model._flat, run.values), *swept]


def _described(study: Study, cases: Cases, number: int, run: Prepared) -> dict[str, Any]:
    flat = run.model._flat
    provenance = provenance_of(flat, run.values, run.settings)
    if frozen := slots_for(flat.names, study.options.get("frozen"), "frozen"):
        provenance["solver"]["frozen"] = [flat.names.slot_path(slot) for slot in frozen]
    provenance["files"] = files_of(_collect_tables(cases, run))
    values = {
        target.label: list(map(_plain, column[:MOST_ENTRIES]))
        for target, column in zip(cases.targets, cases.columns, strict=True)
    }
    return provenance | {"sweep": {"runs": len(cases), "described": number, "values": values}}


def _prepared(study: Study, case: Case) -> Prepared:
    given = study.arguments(case)
    settings = Settings(study.start, study.start if study.is_steady else float(study.stop), None)
    settings = settings.but(frozen_at=study.start if study.is_steady else None)
    method = given.get("solver", "auto"), study.rtol, given.get("atol"), given.get("max_step")
    conditions = map(given.get, ("parameters", "inputs", "initial", "guess"))
    return prepare(copy.copy(study.model), with_method(settings, *method), *conditions)


def _tables_in(value: Any) -> list[Table]:
    """Also those that a block holds."""
    if isinstance(value, Component):
        value = list(value._settings.values())
    if isinstance(value, list | tuple):
        return [table for each in value for table in _tables_in(each)]
    return [value] if isinstance(value, Table) else []


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_plain, value))
    if isinstance(value, Table):
        return plain(value._piecewise.handle)
    return plain(value) if isinstance(value, float) else None if value is None else str(value)
