"""A job's text, from Python's values."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np


class Quoted(str):
    """Text that must not be read as a number."""


def plain(value: Any) -> Any:
    """Made of JSON's types alone."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, slice):
        return ":".join("" if end is None else str(end) for end in (value.start, value.stop, value.step)).removesuffix(
            ":"
        )
    if isinstance(value, bytes | os.PathLike):
        return literal(os.fsdecode(value))
    if isinstance(value, np.dtype) or (
        isinstance(value, type) and issubclass(value, np.generic | int | float | complex)
    ):
        return np.dtype(value).name
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"a job cannot hold {value!r}")


def literal(value: Any) -> Any:
    """With every dollar sign kept from standing for a param."""
    if isinstance(value, str):
        return type(value)(value.replace("$", "$$"))
    if isinstance(value, Mapping):
        return {key: literal(item) for key, item in value.items()}
    return [literal(item) for item in value] if isinstance(value, list | tuple) else value


def as_json(job: Mapping[str, Any]) -> str:
    """JSON is YAML too, and far quicker to write."""
    return json.dumps(plain(job), ensure_ascii=False)


def as_yaml(job: Mapping[str, Any]) -> str:
    """For a person to read: a line for each array and each step."""
    import yaml

    dumper: Any = type("Dumper", (yaml.SafeDumper,), {})
    dumper.add_representer(Quoted, lambda self, text: self.represent_scalar("tag:yaml.org,2002:str", text, '"'))

    def dumped(value: Any, is_flow: bool) -> object:
        return yaml.dump(
            value, Dumper=dumper, default_flow_style=is_flow, sort_keys=False, allow_unicode=True, width=math.inf
        )

    lines = []
    for key, section in plain(job).items():
        if key in ("inputs", "outputs"):
            lines += [f"{key}:\n", *(f"  {name}: {dumped(keys, True)}" for name, keys in section.items())]
        elif key == "steps":
            lines += [f"{key}:\n", *(f"  - {dumped(step, False)}" for step in section)]
        else:
            lines.append(f"{key}: {dumped(section, True)}")
    return "".join(lines)
