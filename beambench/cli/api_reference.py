"""The Python API as a section of the reference."""

import ast
import inspect
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path

PACKAGES = ["beambench", *(f"beambench.{name}" for name in ("algorithms", "channels", "linalg", "metrics", "tasks"))]


def markdown() -> str:
    """A table for each package. A name that two of them export stands under the first."""
    parts, listed, constants = ["## Python API"], set[str](), dict(_attribute_docstrings())
    for package in map(import_module, PACKAGES):
        rows = ["| Name | What it is |", "| --- | --- |"]
        for name in sorted(set(package.__all__) - listed):
            value = getattr(package, name)
            is_function = inspect.isroutine(value)
            docstring = value.__doc__ if is_function or inspect.isclass(value) else constants.get(name)
            summary = " ".join(inspect.cleandoc(docstring or "").partition("\n\n")[0].split())
            cells = [f"`{name}{_signature(value) if is_function else ''}`", summary.replace("|", r"\|")]
            rows.append(f"| {' | '.join(cells)} |")
        listed.update(package.__all__)
        parts += [f"### {package.__name__}", "\n".join(rows)]
    return "\n\n".join(parts)


def _signature(function: Callable[..., object]) -> inspect.Signature:
    """Without annotations, which would bury the names."""
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])


def _attribute_docstrings() -> Iterator[tuple[str, str]]:
    """A constant or a type alias is documented by the string below it, which Python does not keep."""
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        for pair in pairwise(ast.parse(path.read_bytes()).body):
            match pair:
                case ast.Assign(targets=[ast.Name(id=name)]), ast.Expr(value=ast.Constant(value=str(docstring))):
                    yield name, docstring
