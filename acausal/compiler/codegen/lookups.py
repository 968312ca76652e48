"""Writes the LLVM IR that evaluates tables in kernels, and lays out the memory that it reads.

This mirrors `tables.piecewise`. The code depends only on the number of axes and the order of the
derivative. The method, the size and the extrapolation are data. Each call has a few words of
memory: the address of the table's header, or 0 for a number, and then a hint for each axis.
"""

import itertools
import weakref

import numpy as np

from acausal.core.arrays import Indices
from acausal.native.records import address_of
from acausal.tables import piecewise
from acausal.tables.parameter_array import Reading
from acausal.tables.piecewise import SCALE, Axis, Piecewise

# A header is the address of the coefficients, and then these words for each axis.
_FIELDS = {
    "points": "ptr",
    "rows": "ptr",
    "count": "i64",
    "row_size": "i64",
    "width": "i64",
    "terms": "i64",
    "stride": "i64",
    "low": "double",
    "end": "double",
    "density": "double",  # pieces for each unit of x, or 0 if they are unequal
    "period": "double",
    "recurrence": "double",
}
_FLOOR = "declare double @llvm.floor.f64(double) nounwind memory(none)"

_headers: weakref.WeakKeyDictionary[Piecewise, Indices] = weakref.WeakKeyDictionary()


def find_header(table: Piecewise) -> int:
    """Return the address of a table's header. It is valid as long as the table lives."""
    if table not in _headers:
        strides = [stride // 8 for stride in table.coefficients.strides]
        words = itertools.chain.from_iterable(map(_pack_axis, table.axes, strides))
        _headers.setdefault(table, np.array([table.coefficients.ctypes.data, *words]))
    return address_of(_headers[table])


def _pack_axis(axis: Axis, stride: int) -> list[int]:
    steps = np.diff(axis.points)
    density = 1 / steps.mean() if np.ptp(steps) <= 1e-6 * steps.mean() else 0.0
    arrays = axis.points.ctypes.data, axis.rows.ctypes.data
    counts = len(axis.points), axis.rows.shape[1], axis.width, axis.terms, stride
    numbers = np.array([axis.points[0], axis.end, density, axis.period, axis.recurrence])
    return [*arrays, *counts, *numbers.view(np.int64).tolist()]


def write_function(reading: Reading) -> tuple[str, set[str]]:
    """Return the name of `double f(table, x..., pieces..., ptr hints)`, and its IR."""
    count = len(reading.orders)
    axes = (f"{n}h" if k in reading.frozen_axes else str(n) for k, n in enumerate(reading.orders))
    name = "@lookup." + ".".join(axes)
    needed = {_FLOOR, _SEARCH, _FIND, _HOLD, _write_lookup(name, reading)}
    needed.update(map(_write_series, reading.orders))
    if count > 1:
        needed.update(map(_write_weights, reading.orders))
        needed.update(map(_write_contraction, range(1, count + 1)))
    return name, needed


def _load(*names: str, axis: str = "%axis", suffix: str = "") -> str:
    return "\n".join(
        f"%at.{name}{suffix} = getelementptr i64, ptr {axis}, i64 {list(_FIELDS).index(name)}\n"
        f"%{name}{suffix} = load {_FIELDS[name]}, ptr %at.{name}{suffix}"
        for name in names
    )


def _load_entry(name: str, array: str, place: object) -> str:
    return (
        f"%at.{name} = getelementptr double, ptr {array}, i64 {place}\n"
        f"%{name} = load double, ptr %at.{name}"
    )


# Finds the interval of x. It tries a direct index or the last interval first, and then bisects.
_SEARCH = f"""
define internal i64 @search(ptr %axis, double %x, ptr %hint) alwaysinline nounwind {{
{_load("points", "count", "low", "density")}
%last = sub i64 %count, 1
%is_equal = fcmp une double %density, 0.0
br i1 %is_equal, label %direct, label %recall
direct:
%distance = fsub double %x, %low
%scaled = fmul double %distance, %density
%index = fptosi double %scaled to i64
br label %test
recall:
%recalled = load i64, ptr %hint
br label %test
test:
%guess = phi i64 [%index, %direct], [%recalled, %recall]
%is_valid = icmp ult i64 %guess, %last
%start = select i1 %is_valid, i64 %guess, i64 0
%stop = add i64 %start, 1
{_load_entry("left", "%points", "%start")}
{_load_entry("right", "%points", "%stop")}
%is_after = fcmp oge double %x, %left
%is_before = fcmp olt double %x, %right
%is_hit = and i1 %is_after, %is_before
br i1 %is_hit, label %hit, label %halve
hit:
ret i64 %start
halve:
%below = phi i64 [0, %test], [%new_below, %halve]
%above = phi i64 [%last, %test], [%new_above, %halve]
%sum = add i64 %below, %above
%middle = lshr i64 %sum, 1
{_load_entry("point", "%points", "%middle")}
%is_higher = fcmp oge double %x, %point
%new_below = select i1 %is_higher, i64 %middle, i64 %below, !unpredictable !{{}}
%new_above = select i1 %is_higher, i64 %above, i64 %middle, !unpredictable !{{}}
%gap = sub i64 %new_above, %new_below
%is_wide = icmp sgt i64 %gap, 1
br i1 %is_wide, label %halve, label %found
found:
store i64 %new_below, ptr %hint
ret i64 %new_below
}}"""

# Returns the row of `%piece`, and the local coordinate u of `%within`, which is x in the period.
_PLACED = f"""
%offset = mul i64 %piece, %row_size
%row = getelementptr double, ptr %rows, i64 %offset
{_load_entry("origin", "%row", piecewise.ORIGIN)}
{_load_entry("scale", "%row", SCALE)}
%ahead = fsub double %within, %origin
%u = fmul double %ahead, %scale
%half = insertvalue {{ptr, double}} undef, ptr %row, 0
%place = insertvalue {{ptr, double}} %half, double %u, 1
ret {{ptr, double}} %place"""

_FIND = f"""
define internal {{ptr, double}} @find(ptr %axis, double %x, ptr %hint) alwaysinline nounwind {{
entry:
{_load("rows", "row_size", "count", "low", "end", "period")}
%is_periodic = fcmp une double %period, 0.0
br i1 %is_periodic, label %wrap, label %bound
wrap:
%distance = fsub double %x, %low
%turns = fdiv double %distance, %period
%cycles = call double @llvm.floor.f64(double %turns)
%shift = fmul double %cycles, %period
%wrapped = fsub double %x, %shift
%is_number = fcmp ord double %wrapped, 0.0
br i1 %is_number, label %inside, label %placed
bound:
%is_below = fcmp ult double %x, %low
%is_above = fcmp oge double %x, %end
%is_outside = or i1 %is_below, %is_above
%outer = select i1 %is_below, i64 0, i64 %count
br i1 %is_outside, label %placed, label %inside
inside:
%sought = phi double [%wrapped, %wrap], [%x, %bound]
%interval = call i64 @search(ptr %axis, double %sought, ptr %hint)
%inner = add i64 %interval, 1
br label %placed
placed:
%piece = phi i64 [0, %wrap], [%outer, %bound], [%inner, %inside]
%within = phi double [%wrapped, %wrap], [%x, %bound], [%sought, %inside]
{_PLACED}
}}"""

_HOLD = f"""
define internal {{ptr, double}} @hold(ptr %axis, double %x, double %held) alwaysinline nounwind {{
{_load("rows", "row_size", "count", "period")}
%highest = sitofp i64 %count to double
%inner = fsub double %highest, 1.0
%passed = fsub double %held, 1.0
%turns = fdiv double %passed, %inner
%whole = call double @llvm.floor.f64(double %turns)
%is_periodic = fcmp une double %period, 0.0
%cycles = select i1 %is_periodic, double %whole, double 0.0
%shift = fmul double %cycles, %period
%within = fsub double %x, %shift
%skipped = fmul double %cycles, %inner
%own = fsub double %held, %skipped
%is_positive = fcmp ogt double %own, 0.0
%raised = select i1 %is_positive, double %own, double 0.0
%is_beyond = fcmp ogt double %raised, %highest
%bounded = select i1 %is_beyond, double %highest, double %raised
%piece = fptosi double %bounded to i64
{_PLACED}
}}"""


def _write_series(order: int) -> str:
    """Return IR for one polynomial of a row, or its derivative, by Clenshaw's recurrence."""
    phis, steps, scaling = [], [], []
    for d in range(order + 1):
        phis.append(f"%last{d} = phi double [0.0, %entry], [%new{d}, %loop]")
        phis.append(f"%before{d} = phi double [0.0, %entry], [%last{d}, %loop]")
        steps += [
            f"%source{d} = fmul double " + (f"%last{d - 1}, {d}.0" if d else "%term, 1.0"),
            f"%back{d} = fmul double %recurrence, %before{d}",
            f"%rest{d} = fsub double %source{d}, %back{d}",
            f"%raised{d} = fmul double %u, %last{d}",
            f"%new{d} = fadd double %rest{d}, %raised{d}",
        ]
        factors = f"%by{d - 1}, %scale" if d else f"%new{order}, 1.0"
        scaling.append(f"%by{d} = fmul double {factors}")
    lines = [
        f"define internal double @series{order}(ptr %axis, ptr %row, double %u, i64 %which)"
        " alwaysinline nounwind {",
        "entry:",
        _load("terms", "recurrence"),
        _load_entry("scale", "%row", SCALE),
        "%skipped = mul i64 %which, %terms",
        f"%offset = add i64 %skipped, {piecewise.SERIES}",
        "%series = getelementptr double, ptr %row, i64 %offset",
        "br label %loop\nloop:",
        "%left = phi i64 [%terms, %entry], [%k, %loop]",
        *phis,
        "%k = sub i64 %left, 1",
        _load_entry("term", "%series", "%k"),
        *steps,
        "%more = icmp sgt i64 %k, 0",
        "br i1 %more, label %loop, label %done\ndone:",
        *scaling,
        f"ret double %by{order}\n}}",
    ]
    return "\n".join(lines)


def _write_weights(order: int) -> str:
    """Return IR that fills `weights` and gives the offset of the first one's coefficient."""
    return f"""
define internal i64 @weights{order}(ptr %axis, ptr %row, double %u, ptr %weights) nounwind {{
entry:
{_load("width", "stride")}
br label %loop
loop:
%k = phi i64 [0, %entry], [%next, %loop]
%weight = call double @series{order}(ptr %axis, ptr %row, double %u, i64 %k)
%at = getelementptr double, ptr %weights, i64 %k
store double %weight, ptr %at
%next = add i64 %k, 1
%more = icmp slt i64 %next, %width
br i1 %more, label %loop, label %done
done:
{_load_entry("first", "%row", piecewise.FIRST)}
%index = fptosi double %first to i64
%offset = mul i64 %index, %stride
ret i64 %offset
}}"""


def _write_contraction(count: int) -> str:
    """Return IR for the weighted sum over the last `count` axes, whose weights are adjacent."""
    inner = f"call double @sum{count - 1}(ptr %next_axis, ptr %next_weights, ptr %at)"
    return f"""
define internal double @sum{count}(ptr %axis, ptr %weights, ptr %block) alwaysinline nounwind {{
entry:
{_load("width", "stride")}
%next_axis = getelementptr i64, ptr %axis, i64 {len(_FIELDS)}
%next_weights = getelementptr double, ptr %weights, i64 %width
br label %loop
loop:
%k = phi i64 [0, %entry], [%next, %loop]
%sum = phi double [0.0, %entry], [%total, %loop]
%offset = mul i64 %k, %stride
%at = getelementptr double, ptr %block, i64 %offset
%value = {inner if count > 1 else "load double, ptr %at"}
{_load_entry("weight", "%weights", "%k")}
%part = fmul double %weight, %value
%total = fadd double %sum, %part
%next = add i64 %k, 1
%more = icmp slt i64 %next, %width
br i1 %more, label %loop, label %done
done:
ret double %total
}}"""


def _write_lookup(name: str, reading: Reading) -> str:
    axes = range(len(reading.orders))
    arguments = [*(f"%x{k}" for k in axes), *(f"%held{k}" for k in reading.frozen_axes)]
    lines = [
        f"define internal double {name}(double %table, "
        f"{''.join(f'double {argument}, ' for argument in arguments)}ptr %hints) "
        f"{'alwaysinline' if len(axes) == 1 else 'noinline'} nounwind {{",
        "%header = load ptr, ptr %hints",
        "%is_table = icmp ne ptr %header, null",
        "br i1 %is_table, label %look, label %number",
        f"number:\nret double {'0.0' if any(reading.orders) else '%table'}\nlook:",
        *(_write_placement(k, k in reading.frozen_axes) for k in axes),
    ]
    if len(axes) > 1:
        return "\n".join([*lines, *_write_weighted_sum(reading.orders), "ret double %value\n}"])
    series = f"@series{reading.orders[0]}(ptr %axis0, ptr %row0, double %u0, i64 0)"
    return "\n".join([*lines, f"%value = call double {series}", "ret double %value\n}"])


def _write_placement(k: int, is_frozen: bool) -> str:
    callee, aid = ("@hold", f"double %held{k}") if is_frozen else ("@find", f"ptr %hint{k}")
    return f"""%axis{k} = getelementptr i64, ptr %header, i64 {1 + k * len(_FIELDS)}
%hint{k} = getelementptr i64, ptr %hints, i64 {1 + k}
%place{k} = call {{ptr, double}} {callee}(ptr %axis{k}, double %x{k}, {aid})
%row{k} = extractvalue {{ptr, double}} %place{k}, 0
%u{k} = extractvalue {{ptr, double}} %place{k}, 1"""


def _write_weighted_sum(orders: tuple[int, ...]) -> list[str]:
    lines = ["%used0 = add i64 0, 0", "%block0 = load ptr, ptr %header"]
    for k in range(len(orders)):
        lines.append(_load("width", axis=f"%axis{k}", suffix=str(k)))
        lines.append(f"%used{k + 1} = add i64 %used{k}, %width{k}")
    lines.append(f"%weights = alloca double, i64 %used{len(orders)}")
    for k, order in enumerate(orders):
        lines += [
            f"%own{k} = getelementptr double, ptr %weights, i64 %used{k}",
            f"%shift{k} = call i64 @weights{order}"
            f"(ptr %axis{k}, ptr %row{k}, double %u{k}, ptr %own{k})",
            f"%block{k + 1} = getelementptr double, ptr %block{k}, i64 %shift{k}",
        ]
    count = len(orders)
    lines.append(f"%value = call double @sum{count}(ptr %axis0, ptr %weights, ptr %block{count})")
    return lines
