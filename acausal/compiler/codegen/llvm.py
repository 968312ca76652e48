"""Writes the LLVM IR for the residual and the Jacobian.

Both kernels have the C signature `void f(double *knowns, double *z, int64 *table, double *out)` and
add to `out`. The table has six entries for each template. The first is the number of terms. The
others are the addresses of their indices (slots, then the row), their coefficients, their places in
the Jacobian, the external functions, and the hints: the tables and the last intervals of their
lookups. So the code depends only on the templates, not on the model's size, parameters or tables.
"""

import struct
from collections.abc import Sequence
from typing import Any

from acausal.compiler.codegen import lookups
from acausal.symbolic.calculus import differentiate
from acausal.symbolic.nodes import TABLES, ZERO, Node, variable, walk
from acausal.symbolic.operations import RESTRICTED_DOMAIN

COUNT, INDICES, COEFFICIENTS, PLACES, FUNCTIONS, HINTS, TABLE_WIDTH = range(7)
_ARRAYS = "indices", "coefficients", "places", "functions", "hints"

_SIGNATURE = "(ptr noalias %knowns, ptr noalias %z, ptr noalias %table, ptr noalias %out)"
_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "ceil": "ceil"}
_UNROLLED_POWERS = range(2, 9)


def write_module(templates: Sequence[Node], kernels: Sequence[str]) -> str:
    declarations: set[str] = set()
    functions = []
    for kernel in kernels:
        calls = []
        for index, template in enumerate(templates):
            name = f"@{kernel}{index}"
            functions.append(_LoopWriter(template, declarations).text(name, kernel == "jacobian"))
            calls += [
                f"%t{index} = getelementptr i64, ptr %table, i64 {TABLE_WIDTH * index}",
                f"call void {name}(ptr %knowns, ptr %z, ptr %t{index}, ptr %out)",
            ]
        functions.append("\n".join([f"define void @{kernel}{_SIGNATURE} {{", *calls, "ret void }"]))
    return "\n".join([*sorted(declarations), *functions])


def find_calls(template: Node) -> list[tuple[Any, int]]:
    """Return the external functions that a template's kernels call, with their argument counts."""
    if all(node.op != "call" for node in walk(template)):
        return []
    calls = [node for node in walk(template, *_list_partials(template)) if node.op == "call"]
    return list(dict.fromkeys((call.args[0].value, len(call.args) - 1) for call in calls))


def lay_out_hints(template: Node) -> tuple[dict[tuple[Node, ...], int], int]:
    """Return where the hints of each lookup begin, and their total. The first is the table."""
    firsts: dict[tuple[Node, ...], int] = {}
    total = 0
    nodes = walk(template) if template.reads & TABLES else []
    for call in [node for node in nodes if node.op == "lookup"]:
        if firsts.setdefault(call.args[1:], total) == total:
            total += 1 + len(call.args[0].value.orders)
    return firsts, total


def _list_partials(template: Node) -> list[Node]:
    count = sum(node.op == "variable" for node in walk(template))
    return [differentiate(template, variable(column)) for column in range(count)]


class _LoopWriter:
    """Writes the function that loops over all terms of one template."""

    def __init__(self, template: Node, declarations: set[str]) -> None:
        self._template = template
        self._declarations = declarations
        leaves = [node.op for node in walk(template)]
        self._variables, self._parameters = leaves.count("variable"), leaves.count("parameter")
        self._calls = find_calls(template)
        self._hints, self._hint_count = lay_out_hints(template)
        self._lines: list[str] = []
        self._values: dict[Node, str] = {}

    def text(self, name: str, is_jacobian: bool) -> str:
        if is_jacobian:
            partials = _list_partials(self._template)
            self._compute(partials)
            for column, partial in enumerate(partials):
                if partial is not ZERO:
                    self._drop_if_undefined(partial)
                    self._add_to(self._load_index("%places", self._variables, column), partial)
        else:
            self._compute([self._template])
            row = self._load_index("%indices", self._variables + 1, self._variables)
            self._add_to(row, self._template)
        header = [f"define internal void {name}{_SIGNATURE} noinline nounwind {{", "entry:"]
        header.append("%count = load i64, ptr %table")
        for offset, array in enumerate(_ARRAYS, 1):
            header.append(f"%at.{array} = getelementptr i64, ptr %table, i64 {offset}")
            header.append(f"%{array} = load ptr, ptr %at.{array}")
        header += ["br label %loop", "loop:", "%i = phi i64 [0, %entry], [%next, %loop]"]
        footer = ["%next = add i64 %i, 1", "%more = icmp slt i64 %next, %count"]
        footer += ["br i1 %more, label %loop, label %done", "done:", "ret void }"]
        return "\n".join(header + self._lines + footer)

    def _emit(self, instruction: str) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def _load_element(self, kind: str, array: str, width: int, column: int) -> str:
        place = self._emit(f"add i64 {self._emit(f'mul i64 %i, {width}')}, {column}")
        return self._load(kind, array, place)

    def _load(self, kind: str, array: str, place: str) -> str:
        address = self._emit(f"getelementptr {kind}, ptr {array}, i64 {place}")
        return self._emit(f"load {kind}, ptr {address}")

    def _load_index(self, array: str, width: int, column: int) -> str:
        return self._emit(f"zext i32 {self._load_element('i32', array, width, column)} to i64")

    def _add_to(self, place: str, node: Node) -> None:
        address = self._emit(f"getelementptr double, ptr %out, i64 {place}")
        old = self._emit(f"load double, ptr {address}")
        total = self._emit(f"fadd double {old}, {self._values[node]}")
        self._lines.append(f"store double {total}, ptr {address}")

    def _drop_if_undefined(self, partial: Node) -> None:
        """Replace a non-finite partial, as of sqrt at zero, by 0. It would spoil its entry."""
        operations = {node.op for node in walk(partial) if not node.is_fixed}
        if "call" not in operations and operations & RESTRICTED_DOMAIN:
            value = self._values[partial]
            is_finite = self._compare("olt", self._call("llvm.fabs.f64", [value]), "1.0e300")
            self._values[partial] = self._select(is_finite, value, "0.0")

    def _compute(self, roots: list[Node]) -> None:
        for node in walk(*roots):
            args = [self._values[arg] for arg in node.args]
            self._values[node] = self._emit_operation(node, args) if args else self._emit_leaf(node)

    def _emit_leaf(self, node: Node) -> str:
        if node.op == "constant":
            return "0x" + struct.pack(">d", node.value).hex().upper()
        if node.op == "parameter":
            return self._load_element("double", "%coefficients", self._parameters, node.value)
        if node.op in ("function", "knowns", "reading"):
            return ""
        if node.op == "known":
            return self._load("double", "%knowns", str(node.value))
        slot = self._load_index("%indices", self._variables + 1, node.value)
        return self._load("double", "%z", slot)

    def _emit_operation(self, node: Node, args: list[str]) -> str:
        op = node.op
        if op in _ARITHMETIC:
            return self._emit(f"{_ARITHMETIC[op]} double {args[0]}, {args[1]}")
        if op == "call":
            place = self._calls.index((node.args[0].value, len(args) - 1))
            callee, extra = (self._load("ptr", "%functions", str(2 * place + k)) for k in (0, 1))
            passed = ", ".join([*(f"double {arg}" for arg in args[1:]), f"ptr {extra}"])
            return self._emit(f"call double {callee}({passed})")
        if op == "lookup":
            return self._look_up(node, args[1:])
        if op in ("discrete", "delayed"):
            return self._load("double", "%knowns", self._emit(f"fptosi double {args[1]} to i64"))
        if op in _COMPARISONS:
            return self._convert_to_number(self._compare(_COMPARISONS[op], *args))
        if op in ("and", "or"):
            a, b = (self._compare("une", arg, "0.0") for arg in args)
            return self._convert_to_number(self._emit(f"{op} i1 {a}, {b}"))
        if op == "not":
            return self._convert_to_number(self._compare("oeq", args[0], "0.0"))
        if op == "neg":
            return self._emit(f"fneg double {args[0]}")
        if op == "where":
            return self._select(self._compare("une", args[0], "0.0"), *args[1:])
        if op == "sign":
            not_positive = self._select(self._compare("olt", args[0], "0.0"), "-1.0", args[0])
            return self._select(self._compare("ogt", args[0], "0.0"), "1.0", not_positive)
        if op in ("min", "max"):  # these propagate NaN, as NumPy's do
            choice = self._select(self._compare("olt" if op == "min" else "ogt", *args), *args)
            return self._select(self._compare("uno", args[0], args[0]), args[0], choice)
        if op == "pow" and node.args[1].op == "constant" and node.args[1].value in _UNROLLED_POWERS:
            return self._emit_power(args[0], int(node.args[1].value))
        return self._call(f"llvm.{_INTRINSICS[op]}.f64" if op in _INTRINSICS else op, args)

    def _look_up(self, node: Node, args: list[str]) -> str:
        name, definitions = lookups.write_function(node.args[0].value)
        self._declarations.update(definitions)
        first = self._emit(f"mul i64 %i, {self._hint_count}")
        place = self._emit(f"add i64 {first}, {self._hints[node.args[1:]]}")
        hints = self._emit(f"getelementptr i64, ptr %hints, i64 {place}")
        passed = "".join(f"double {arg}, " for arg in args)
        return self._emit(f"call double {name}({passed}ptr {hints})")

    def _compare(self, predicate: str, a: str, b: str) -> str:
        return self._emit(f"fcmp {predicate} double {a}, {b}")

    def _convert_to_number(self, condition: str) -> str:
        return self._emit(f"uitofp i1 {condition} to double")

    def _select(self, condition: str, a: str, b: str) -> str:
        return self._emit(f"select i1 {condition}, double {a}, double {b}")

    def _emit_power(self, base: str, exponent: int) -> str:
        if exponent == 1:
            return base
        half = self._emit_power(base, exponent // 2)
        square = self._emit(f"fmul double {half}, {half}")
        return self._emit(f"fmul double {square}, {base}") if exponent % 2 else square

    def _call(self, function: str, args: list[str]) -> str:
        types = ", ".join(["double"] * len(args))
        self._declarations.add(f"declare double @{function}({types}) nounwind memory(none)")
        return self._emit(f"call double @{function}({', '.join(f'double {a}' for a in args)})")
