"""A package in which every file has a name, which spells its path in hexadecimal digits.

Worker processes and caches find a function by importing its module's name. Under these names they can also find a file
that `import` would never lead to, such as port.v2.py, or a signal.py beside the standard library's.
"""

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path

__path__: list[str] = []  # makes this module a package


def name_of(path: Path) -> str:
    return f"{__name__}.{os.fsencode(path).hex()}"


class Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, digits = name.rpartition(".")
        if package != __name__:
            return None
        file = os.fsdecode(bytes.fromhex(digits))
        return spec_from_file_location(name, file, loader=SourceFileLoader(name, file))


sys.meta_path.append(Finder())
