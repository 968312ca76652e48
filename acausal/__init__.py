"""Modelica-style physical modelling: compose parts through ports, and simulate in native code."""

# ruff: noqa: I001  # sorting would give each name a statement of its own

import inspect as _inspect
import os as _os
import typing as _typing

from acausal.analysis.comparing.compare import (
    ComparedRun as ComparedRun,
    Comparison as Comparison,
    compare as compare,
)
from acausal.analysis.distributions import Normal as Normal, Uniform as Uniform
from acausal.analysis.dynamics.poles import Mode as Mode
from acausal.analysis.dynamics.transfer_functions import TransferFunction as TransferFunction
from acausal.analysis.experiment import Experiment as Experiment
from acausal.analysis.fitting.agreement import Finding as Finding
from acausal.analysis.fitting.excitation import Excitation as Excitation, excitation as excitation
from acausal.analysis.fitting.fit import Fit as Fit, fit as fit
from acausal.analysis.fitting.ranking import Ranking as Ranking, rank as rank
from acausal.analysis.fitting.saving import read_config as read_config
from acausal.analysis.fitting.validation import (
    Validation as Validation,
    Verdict as Verdict,
    validate as validate,
)
from acausal.analysis.identification.black_box import BlackBox as BlackBox
from acausal.analysis.identification.estimate_response import estimate_response as estimate_response
from acausal.analysis.identification.identify import identify as identify
from acausal.analysis.identification.measured_response import MeasuredResponse as MeasuredResponse
from acausal.analysis.linear.frequency_responses import (
    FrequencyResponse as FrequencyResponse,
    frequency_response as frequency_response,
)
from acausal.analysis.linear.linear_model import LinearModel as LinearModel
from acausal.analysis.linear.linearization import linearize as linearize
from acausal.analysis.points.operating_point import (
    OperatingPoint as OperatingPoint,
    OperatingSeries as OperatingSeries,
)
from acausal.analysis.points.steady_states import steady_state as steady_state, trim as trim
from acausal.analysis.propagation.uncertainty import (
    Uncertainty as Uncertainty,
    propagate as propagate,
)
from acausal.analysis.scaling.dimensionless import (
    DimensionlessGroups as DimensionlessGroups,
    ParameterProduct as ParameterProduct,
    dimensionless_groups as dimensionless_groups,
)
from acausal.analysis.scaling.time_constants import (
    TimeConstants as TimeConstants,
    time_constants as time_constants,
)
from acausal.analysis.sensitivity.sensitivities import sensitivity as sensitivity
from acausal.analysis.sensitivity.sensitivity_result import Sensitivity as Sensitivity
from acausal.analysis.sweeps.sweep import Sweep as Sweep, sweep as sweep
from acausal.analysis.tabulating.tabulate import tabulate as tabulate
from acausal.analysis.verifying.verification import Verification as Verification, verify as verify
from acausal.core.errors import (
    AcausalError as AcausalError,
    DataError as DataError,
    Interrupted as Interrupted,
    ModelError as ModelError,
    ModelWarning as ModelWarning,
    SimulationError as SimulationError,
)
from acausal.core.version import VERSION as _VERSION
from acausal.frontends.python.component import (
    Component as Component,
    System as System,
    Variants as Variants,
)
from acausal.frontends.python.language.declarations import (
    Discrete as Discrete,
    Input as Input,
    Option as Option,
    Output as Output,
    Parameter as Parameter,
    Variable as Variable,
)
from acausal.frontends.python.language.expressions import (
    Equation as Equation,
    Expression as Expression,
    quantity as quantity,
)
from acausal.frontends.python.language.external import external as external
from acausal.frontends.python.language.functions import (
    acos as acos,
    acosh as acosh,
    asin as asin,
    asinh as asinh,
    atan as atan,
    atan2 as atan2,
    atanh as atanh,
    cbrt as cbrt,
    ceil as ceil,
    clip as clip,
    cos as cos,
    cosh as cosh,
    cross as cross,
    delay as delay,
    der as der,
    dot as dot,
    exp as exp,
    expm1 as expm1,
    floor as floor,
    hypot as hypot,
    log as log,
    log1p as log1p,
    log2 as log2,
    log10 as log10,
    maximum as maximum,
    minimum as minimum,
    no_event as no_event,
    pre as pre,
    sample as sample,
    sign as sign,
    sin as sin,
    sinh as sinh,
    sqrt as sqrt,
    started as started,
    tan as tan,
    tanh as tanh,
    time as time,
    transpose as transpose,
    vector as vector,
    where as where,
)
from acausal.frontends.python.language.ports import (
    Across as Across,
    Port as Port,
    Through as Through,
)
from acausal.frontends.python.language.statements import (
    anchor as anchor,
    assign as assign,
    dissipates as dissipates,
    draws as draws,
    leads as leads,
    link as link,
    outer as outer,
    require as require,
    stores as stores,
    supplies as supplies,
    terminate as terminate,
    when as when,
)
from acausal.frontends.python.replacing import replace as replace
from acausal.io.pages import register_page_writer as _register_page_writer
from acausal.plotting.animation import Animation as Animation
from acausal.results.dataset import Dataset as Dataset, read as read
from acausal.results.events import Event as Event, EventList as EventList, Violation as Violation
from acausal.simulation.energy_audit.audit import Energies as Energies, EnergyAudit as EnergyAudit
from acausal.simulation.model import Model as Model, compile as compile
from acausal.simulation.result import Result as Result, Snapshot as Snapshot, Stats as Stats
from acausal.simulation.simulate import simulate as simulate
from acausal.simulation.stepper import Stepper as Stepper
from acausal.tables.table import Table as Table


__version__ = _VERSION

if not _typing.TYPE_CHECKING:  # type checkers take each `import x as x` for a public name
    __all__ = sorted(
        name
        for name, value in globals().items()
        if not name.startswith("_") and not _inspect.ismodule(value)
    )

    def __dir__():
        """Return the public names, without the subpackages, which are private."""
        return [*__all__, "__version__"]


def _write_page(*arguments: _typing.Any) -> None:
    from acausal.report import save_page  # slow to import, and most programs never need it

    save_page(*arguments)


_register_page_writer(_write_page)

# In a checkout `components/` lies beside this package, and is installed inside it.
if not _os.path.isdir(_os.path.join(__path__[0], "components")):
    __path__.append(_os.path.dirname(__path__[0]))
