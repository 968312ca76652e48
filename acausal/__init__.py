"""Modelica-style physical modelling: compose parts through ports, and simulate in native code."""

import os as _os
import typing as _typing

from acausal.analysis.comparing.compare import ComparedRun, Comparison, compare
from acausal.analysis.distributions import Normal, Uniform
from acausal.analysis.dynamics.poles import Mode
from acausal.analysis.dynamics.transfer_functions import TransferFunction
from acausal.analysis.experiment import Experiment
from acausal.analysis.fitting.agreement import Finding
from acausal.analysis.fitting.excitation import Excitation, excitation
from acausal.analysis.fitting.fit import Fit, fit
from acausal.analysis.fitting.ranking import Ranking, rank
from acausal.analysis.fitting.saving import read_config
from acausal.analysis.fitting.validation import Validation, Verdict, validate
from acausal.analysis.identification.black_box import BlackBox
from acausal.analysis.identification.estimate_response import estimate_response
from acausal.analysis.identification.identify import identify
from acausal.analysis.identification.measured_response import MeasuredResponse
from acausal.analysis.linear.frequency_responses import FrequencyResponse, frequency_response
from acausal.analysis.linear.linear_model import LinearModel
from acausal.analysis.linear.linearization import linearize
from acausal.analysis.points.operating_point import OperatingPoint, OperatingSeries
from acausal.analysis.points.steady_states import steady_state, trim
from acausal.analysis.propagation.uncertainty import Uncertainty, propagate
from acausal.analysis.scaling.dimensionless import (
    DimensionlessGroups,
    ParameterProduct,
    dimensionless_groups,
)
from acausal.analysis.scaling.time_constants import TimeConstants, time_constants
from acausal.analysis.sensitivity.sensitivities import sensitivity
from acausal.analysis.sensitivity.sensitivity_result import Sensitivity
from acausal.analysis.sweeps.sweep import Sweep, sweep
from acausal.analysis.tabulating.tabulate import tabulate
from acausal.analysis.verifying.verification import Verification, verify
from acausal.core.errors import (
    AcausalError,
    DataError,
    Interrupted,
    ModelError,
    ModelWarning,
    SimulationError,
)
from acausal.core.version import VERSION as _VERSION
from acausal.frontends.python.component import Component, System, Variants
from acausal.frontends.python.language.declarations import (
    Discrete,
    Input,
    Option,
    Output,
    Parameter,
    Variable,
)
from acausal.frontends.python.language.expressions import Equation, Expression, quantity
from acausal.frontends.python.language.external import external
from acausal.frontends.python.language.functions import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cbrt,
    ceil,
    clip,
    cos,
    cosh,
    cross,
    delay,
    der,
    dot,
    exp,
    expm1,
    floor,
    hypot,
    log,
    log1p,
    log2,
    log10,
    maximum,
    minimum,
    no_event,
    pre,
    sample,
    sign,
    sin,
    sinh,
    sqrt,
    started,
    tan,
    tanh,
    time,
    transpose,
    vector,
    where,
)
from acausal.frontends.python.language.ports import Across, Port, Through
from acausal.frontends.python.language.statements import (
    anchor,
    assign,
    dissipates,
    draws,
    leads,
    link,
    outer,
    require,
    stores,
    supplies,
    terminate,
    when,
)
from acausal.frontends.python.replacing import replace
from acausal.io.pages import register_page_writer as _register_page_writer
from acausal.plotting.animation import Animation
from acausal.results.dataset import Dataset, read
from acausal.results.events import Event, EventList, Violation
from acausal.simulation.energy_audit.audit import Energies, EnergyAudit
from acausal.simulation.model import Model, compile
from acausal.simulation.result import Result, Snapshot, Stats
from acausal.simulation.simulate import simulate
from acausal.simulation.stepper import Stepper
from acausal.tables.table import Table


def __dir__() -> list[str]:
    """Without the subpackages, which are private."""
    return [*__all__, "__version__"]


__version__ = _VERSION

__all__ = [
    "AcausalError",
    "Across",
    "Animation",
    "BlackBox",
    "ComparedRun",
    "Comparison",
    "Component",
    "DataError",
    "Dataset",
    "DimensionlessGroups",
    "Discrete",
    "Energies",
    "EnergyAudit",
    "Equation",
    "Event",
    "EventList",
    "Excitation",
    "Experiment",
    "Expression",
    "Finding",
    "Fit",
    "FrequencyResponse",
    "Input",
    "Interrupted",
    "LinearModel",
    "MeasuredResponse",
    "Mode",
    "Model",
    "ModelError",
    "ModelWarning",
    "Normal",
    "OperatingPoint",
    "OperatingSeries",
    "Option",
    "Output",
    "Parameter",
    "ParameterProduct",
    "Port",
    "Ranking",
    "Result",
    "Sensitivity",
    "SimulationError",
    "Snapshot",
    "Stats",
    "Stepper",
    "Sweep",
    "System",
    "Table",
    "Through",
    "TimeConstants",
    "TransferFunction",
    "Uncertainty",
    "Uniform",
    "Validation",
    "Variable",
    "Variants",
    "Verdict",
    "Verification",
    "Violation",
    "acos",
    "acosh",
    "anchor",
    "asin",
    "asinh",
    "assign",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "ceil",
    "clip",
    "compare",
    "compile",
    "cos",
    "cosh",
    "cross",
    "delay",
    "der",
    "dimensionless_groups",
    "dissipates",
    "dot",
    "draws",
    "estimate_response",
    "excitation",
    "exp",
    "expm1",
    "external",
    "fit",
    "floor",
    "frequency_response",
    "hypot",
    "identify",
    "leads",
    "linearize",
    "link",
    "log",
    "log1p",
    "log2",
    "log10",
    "maximum",
    "minimum",
    "no_event",
    "outer",
    "pre",
    "propagate",
    "quantity",
    "rank",
    "read",
    "read_config",
    "replace",
    "require",
    "sample",
    "sensitivity",
    "sign",
    "simulate",
    "sin",
    "sinh",
    "sqrt",
    "started",
    "steady_state",
    "stores",
    "supplies",
    "sweep",
    "tabulate",
    "tan",
    "tanh",
    "terminate",
    "time",
    "time_constants",
    "transpose",
    "trim",
    "validate",
    "vector",
    "verify",
    "when",
    "where",
]


def _write_page(*arguments: _typing.Any) -> None:
    from acausal.report import save_page  # slow to import, and most programs never need it

    save_page(*arguments)


_register_page_writer(_write_page)

# In a checkout `components/` lies beside this package, and is installed inside it.
if not _os.path.isdir(_os.path.join(__path__[0], "components")):
    __path__.append(_os.path.dirname(__path__[0]))
