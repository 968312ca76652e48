"""The classes that modellers build on: `Component`, `System` and `Variants`."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from acausal.frontends.python.language.component_base import ComponentBase, count_contents
from acausal.frontends.python.language.declarations import is_part
from acausal.frontends.python.language.variants_base import VariantsBase
from acausal.frontends.python.translation.paths import find_part_paths
from acausal.frontends.python.translation.selection import read_rules
from acausal.frontends.python.translation.translate import translate_topology
from acausal.ir.names import Names
from acausal.ir.schematic import fold_topology
from acausal.ir.topology import Topology
from acausal.plotting.plots import Figure, File, plot_diagram

if TYPE_CHECKING:
    import networkx as nx


class Drawable:
    """The graph and the diagram of a part or a compiled model."""

    __slots__ = ()

    def graph(self, *, variants: Mapping[Any, str] | None = None) -> nx.MultiGraph[str]:
        """Return a graph of the parts, with an edge for each connection and each signal.

        Like `diagram`, this works even for a system that does not compile.
        """
        return self._find_topology(variants)[0].build_graph()

    def diagram(
        self,
        file: File = None,
        *,
        expand: Any = (),
        variants: Mapping[Any, str] | None = None,
    ) -> Figure:
        """Draw the parts and their connections, and save that if asked.

        `expand` names the subsystems and arrays to open, by paths, patterns or the parts.
        """
        topology, names = self._find_topology(variants)
        return plot_diagram(fold_topology(topology, find_part_paths(names, expand)), file)

    def _find_topology(self, variants: Mapping[Any, str] | None) -> tuple[Topology, Names]:
        raise NotImplementedError


class Component(ComponentBase, Drawable):
    """A part. Subclass it, declare its quantities and ports, and write `equations` or `build`.

    Keywords set parameters, options and inputs. `initial=` gives hard conditions at the start and
    `guess=` only steers the solver; both map names within this part to values.
    """

    def _find_topology(self, variants: Mapping[Any, str] | None) -> tuple[Topology, Names]:
        return translate_topology(self, read_rules(variants))


class System(Component):
    """A model put together from outside: assign parts to attributes, then connect them."""

    def __init__(self, name: str = "", **values: Any) -> None:
        self._settings["_name"] = str(name)
        super().__init__(**values)

    def __repr__(self) -> str:
        return f"<System {self._title()!r}: {count_contents(self)}>"

    def _title(self) -> str:
        return str(self._settings.get("_name") or type(self).__name__)

    def _takes_attribute(self, name: str, value: Any) -> bool:
        """Take anything but a dict of values under a misspelt `initial` or `guess`."""
        is_values = isinstance(value, dict) and not any(map(is_part, value.values())) and value
        return not (is_values and difflib.get_close_matches(name, ["initial", "guess"], 1, 0.75))


class Variants(VariantsBase, Component):
    """Levels of fidelity for one part. A run chooses among them with `variants={path: level}`.

    It has the ports and variables of all its levels. A value that is assigned to it goes to each
    level that has that name, and `variants["name"]` is one level. The default is the first.
    """
