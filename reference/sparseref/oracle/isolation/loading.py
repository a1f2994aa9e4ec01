"""Imports a port as `import` would, so that its worker processes and its caches find it under the same name."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from sparseref.oracle.isolation import by_path
from sparseref.plumbing.backend import NAMED


def import_port(port: str) -> ModuleType:
    """The module that the user named: "fast" or "literal", a .py file, or a module's name."""
    path = Path(port)
    is_python_file = path.suffix.lower() == ".py"
    is_python = port in NAMED or is_python_file or any(path.glob("*.py"))
    if path.exists() and not is_python:
        raise ImportError(f"{port} is not Python. To grade the files that another program wrote, use --outputs DIR")
    if is_python_file and not path.is_file():
        raise ImportError(f"cannot import the backend {port}: there is no such file")
    sys.argv = [port]
    try:
        if port in NAMED:
            return importlib.import_module(NAMED[port])
        if is_python_file:
            return import_file(path.resolve())
        sys.path.insert(0, str(Path.cwd()))
        return importlib.import_module(port)
    except (Exception, SystemExit) as error:  # importing runs the user's code
        raise ImportError(f"cannot import the backend {port}: {type(error).__name__}: {error}") from error


def import_file(path: Path) -> ModuleType:
    """Under its own name if that leads to it, and otherwise under one that spells its path."""
    root = next(folder for folder in path.parents if not (folder / "__init__.py").is_file())
    sys.path.insert(0, str(root))
    if root != path.parent:
        # As under `python FILE`, it may import its neighbours by their bare names.
        # They come last, since a package's own random.py or numba.py must not hide the library.
        sys.path.append(str(path.parent))
    return importlib.import_module(own_name(path, root) or by_path.name_of(path))


def own_name(path: Path, root: Path) -> str | None:
    """The dotted name of a file below `root`, or None if `import` would find something else under that name."""
    place = path.parent if path.name == "__init__.py" else path.with_suffix("")
    name = place.name
    if "." in name or name == "__main__":
        return None
    if place.parent != root:
        package = own_name(place.parent / "__init__.py", root)
        if package is None:
            return None
        name = f"{package}.{name}"
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None or Path(spec.origin).resolve() != path.resolve():
        return None
    return name
