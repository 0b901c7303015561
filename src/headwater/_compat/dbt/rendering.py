"""Renders a node's templates while watching which names and attributes they reach for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from dbt.clients.jinja import MacroGenerator
from dbt.compilation import Compiler
from dbt.context.base import Var
from dbt.context.providers import RelationProxy, RuntimeConfigObject, RuntimeDatabaseWrapper
from dbt_common.clients.jinja import MacroFuzzEnvironment
from jinja2.runtime import Context
from jinja2.utils import missing

# The classes of a macro, and of `adapter`, `config`, `var` and `api.Relation`, as templates get them.
MACRO, ADAPTER, CONFIG, VAR, RELATIONS = (
    MacroGenerator,
    RuntimeDatabaseWrapper,
    RuntimeConfigObject,
    Var,
    RelationProxy,
)


@contextmanager
def watching_templates(
    look_up: Callable[[str, Any], Any], check_attribute: Callable[[Any, str], None]
) -> Iterator[None]:
    """Pass each value that a template takes from dbt's context through `look_up`, with its name.

    `check_attribute` is called with each object whose attribute a template reads. Either may raise.
    """
    is_safe = MacroFuzzEnvironment.is_safe_attribute

    class Watched(Context):
        def resolve_or_missing(self, key: str) -> Any:
            value = super().resolve_or_missing(key)
            return value if value is missing or key in self.vars else look_up(key, value)

    def checked(environment: Any, owner: Any, name: str, value: Any) -> bool:
        check_attribute(owner, name)
        return is_safe(environment, owner, name, value)

    with patch.multiple(MacroFuzzEnvironment, context_class=Watched, is_safe_attribute=checked):
        yield


class Recompiler(Compiler):
    """Compiles one node, as often as it is asked to. It makes the node's context once, since that is most of the work."""

    def __init__(self, config: Any, manifest: Any, node: Any) -> None:
        super().__init__(config)
        self._manifest, self._node = manifest, node
        self._context: dict[str, Any] | None = None

    def sql(self) -> str:
        self._node.extra_ctes, self._node.extra_ctes_injected = [], False
        return str(self.compile_node(self._node, self._manifest, {}, write=False).compiled_code)

    def _create_node_context(self, node: Any, manifest: Any, extra_context: dict[str, Any]) -> dict[str, Any]:
        if node is not self._node:  # an ephemeral model that it reads
            return super()._create_node_context(node, manifest, extra_context)
        self._context = self._context or super()._create_node_context(node, manifest, extra_context)
        return self._context
