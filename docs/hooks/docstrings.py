"""A Griffe extension that adapts the docstrings for the reference that mkdocstrings writes."""

import re

import griffe

# Users create these classes and those of the Python front end. They only receive the others.
CREATED_BY_USERS = {"Experiment", "Normal", "Stepper", "Table", "Uniform"}
SEVERAL_NAMES = re.compile(r"^ {4}\w+(, \w+)+:", re.MULTILINE)


class Reference(griffe.Extension):
    def on_object(self, *, obj, **kwargs):
        if obj.docstring:
            # Griffe would read the `y` in "x, y: ..." as a type. A no-break space prevents that.
            text = obj.docstring.value
            obj.docstring.value = SEVERAL_NAMES.sub(lambda m: m[0].replace(", ", ",\xa0"), text)

    def on_class(self, *, cls, **kwargs):
        """Hide the constructors that are private."""
        if cls.name not in CREATED_BY_USERS and not cls.path.startswith("acausal.frontends."):
            cls.members.pop("__init__", None)
