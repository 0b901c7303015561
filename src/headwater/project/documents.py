"""Reads a YAML file into a typed model, with errors that name the file, the line and the fix."""

import re
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from headwater.project.errors import ProjectError, suggest

M = TypeVar("M", bound=BaseModel)


class Document(BaseModel, frozen=True, extra="forbid"):
    """The base class of settings that a user writes. They are frozen, and an unknown key is an error."""


def listed(value: Any) -> Any:
    """Wrap a single item in a list, so that a user may leave out the brackets."""
    return [value] if isinstance(value, str | dict) else value


# An empty list is refused: it could be meant as none or as all.
Names = Annotated[tuple[str, ...], BeforeValidator(listed), Field(min_length=1)]


class _Loader(yaml.SafeLoader):
    """Keeps keys as typed (`no`, `on` and `2020` are column names) and refuses a repeated one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def read_document(root: Path, path: Path, model: type[M]) -> M:
    """Read a YAML file as `model`. Raises ProjectError with every mistake in it."""
    where = path.relative_to(root).as_posix()
    content = path.read_bytes()
    try:
        return model.model_validate(yaml.load(content, _Loader) or {})
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ProjectError(f"{where}:{line}: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise ProjectError(f"{where}: not readable as YAML: {error}. Save it as UTF-8.") from None
    except ValidationError as error:
        tree = yaml.compose(content)
        # A check across settings has no place of its own, so its message starts with the setting's name.
        places = [e["loc"] or re.findall(r"^Value error, (\w+):", e["msg"]) for e in error.errors()]
        problems = [
            f"{where}:{_line(tree, at)}: {explain(model, e)}"
            for at, e in zip(places, error.errors(), strict=True)
        ]
        raise ProjectError("\n".join(problems)) from None


def place_in(root: Path, path: Path, location: Sequence[str | int]) -> str:
    """Return FILE:LINE of a setting, to report a mistake that is found after the file was read."""
    return f"{path.relative_to(root).as_posix()}:{_line(yaml.compose(path.read_bytes()), location)}"


def _line(node: yaml.Node | None, location: Sequence[str | int]) -> int:
    line = 1
    for step in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line + 1
            continue
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        found = next(((key, value) for key, value in pairs if key.value == step), None)
        if found is None:
            break
        line, node = found[0].start_mark.line + 1, found[1]
    return line


def explain(model: type[BaseModel], error: Mapping[str, Any]) -> str:
    """Return one of pydantic's validation errors as a sentence for the user."""
    location = [str(step) for step in error["loc"]]
    if error["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        owners = schema.get("$defs", {}).values() if len(location) > 1 else [schema]
        known = [name for owner in owners for name in owner.get("properties", {})]
        return f"'{location[-1]}' is not a setting.{suggest(location[-1], known)}"
    if error["type"] == "missing":
        return f"'{'.'.join(location)}' is required."
    message: str = error["msg"].removeprefix("Value error, ")
    return f"{'.'.join(location)}: {message}" if location else message
