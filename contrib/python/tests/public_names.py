"""Lists a module's public names, each call with its parameters, as public_names.txt has them."""

import inspect
from pathlib import Path

_BUILT_BY_USERS = {
    *("Manager", "Pool", "Program", "Frame", "Operand", "Operands", "Weights", "Cache"),
    *("Buffer", "Gap", "Connector"),
}


def _parameters(call):
    signature = inspect.signature(call)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return str(inspect.Signature([p for p in bare if not p.name.startswith("_")]))


def _members(name, cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("spillway")]
    members = {m for base in own for m in (*vars(base), *inspect.get_annotations(base))}
    for member in sorted(m for m in members if not m.startswith("_")):
        value = getattr(cls, member, None)
        yield f"{name}.{member}{_parameters(value) if inspect.isfunction(value) else ''}"


def listed(module):
    for short in module.__all__:
        name, value = f"{module.__name__}.{short}", getattr(module, short)
        if inspect.isfunction(value):
            yield name + _parameters(value)
        elif inspect.isclass(value) and short in _BUILT_BY_USERS:
            yield name + _parameters(value)
        else:
            yield name
        if inspect.isclass(value):
            yield from _members(name, value)


def assert_as_recorded(*modules):
    """Add lines there, or parameters with defaults. Any other change would break users."""
    sections = Path(__file__).with_suffix(".txt").read_text().split("\n\n")
    recorded = {title: names for title, *names in map(str.splitlines, sections)}
    for module in modules:
        assert list(listed(module)) == recorded[f"[{module.__name__}]"]
