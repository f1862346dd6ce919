"""Griffe extensions, which make the reference say what `help` says."""

import re

import griffe

PARAMETER = re.compile(r"^(\w+) : (.*?)(?:, default=(.*))?$", re.MULTILINE)


class InheritedDocstrings(griffe.Extension):
    """A method without a docstring shows that of the method which it overrides."""

    def on_class(self, *, cls: griffe.Class, **_) -> None:
        for name, method in cls.members.items():
            if method.is_alias or not method.is_function or name == "__init__":
                continue
            overridden = (base.members[name] for base in cls.mro() if name in base.members)
            inherited = next((each.docstring for each in overridden if each.docstring), None)
            if method.docstring is None and inherited is not None:
                method.docstring = griffe.Docstring(
                    inherited.value, parent=method, parser=inherited.parser
                )


class TypesAsWritten(griffe.Extension):
    """Griffe drops whatever follows a set of choices, and takes the first for the default."""

    def on_object(self, *, obj: griffe.Object, **_) -> None:
        if obj.docstring is None or "Parameters\n---" not in obj.docstring.value:
            return
        written = {name: rest for name, *rest in PARAMETER.findall(obj.docstring.value)[::-1]}
        for section in obj.docstring.parsed:
            if section.kind is not griffe.DocstringSectionKind.parameters:
                continue
            for parameter in section.value:
                if parameter.name in written:
                    parameter.annotation, default = written[parameter.name]
                    parameter.value = default or None


class NamedDefaults(griffe.Extension):
    """A signature shows the value of a default, and not the name of its constant."""

    def on_function(self, *, func: griffe.Function, **_) -> None:
        for parameter in func.parameters:
            if isinstance(name := parameter.default, griffe.ExprName) and name.name.isupper():
                parameter.default = repr(griffe.dynamic_import(f"{func.module.path}.{name.name}"))
