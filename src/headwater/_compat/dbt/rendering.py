"""Renders a node's templates while watching which names and attributes they reach for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from dbt.clients.jinja import MacroGenerator, add_rendered_test_kwargs
from dbt.compilation import Compiler
from dbt.context.base import Var
from dbt.context.providers import (
    ModelContext,
    RelationProxy,
    RuntimeConfigObject,
    RuntimeDatabaseWrapper,
    RuntimeProvider,
)
from dbt.contracts.graph.nodes import GenericTestNode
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


class SerialCompiler(Compiler):
    """Compiles one node after another, each as often as it is asked to.

    Most of dbt's work for a node is to make its context, and to bind every macro to that. So a node's context is
    made once, in a dictionary to which the macros are already bound.
    """

    def __init__(self, config: Any, manifest: Any) -> None:
        super().__init__(config)
        self._manifest = manifest
        self._macros: dict[str, _BoundMacros] = {}  # by the package from which they are looked up
        self._node: Any = None
        self._context: dict[str, Any] = {}

    def sql(self, node: Any) -> str:
        """Compile a node, which is changed by that, and return its code."""
        if node is not self._node:
            context: Any = _RefilledContext(node, self.config, self._manifest, self._macros)
            self._node, self._context = None, context.to_dict()
            if isinstance(node, GenericTestNode):
                add_rendered_test_kwargs(self._context, node)
            self._node = node
        else:
            node.extra_ctes, node.extra_ctes_injected = [], False
        return str(self.compile_node(node, self._manifest, {}, write=False).compiled_code)

    def _create_node_context(self, node: Any, manifest: Any, extra_context: dict[str, Any]) -> dict[str, Any]:
        # Any other is an ephemeral model that it reads.
        return (
            self._context
            if node is self._node
            else super()._create_node_context(node, manifest, extra_context)
        )


class _BoundMacros(dict[str, Any]):
    """dbt's namespace of macros, with the context that they are bound to."""

    def __init__(self, namespace: Any, context: dict[str, Any]) -> None:
        super().__init__(namespace)
        self.get_from_package, self.context = namespace.get_from_package, context


class _RefilledContext(ModelContext):
    """A node's context, which replaces that of the last node of its package."""

    def __init__(self, node: Any, config: Any, manifest: Any, macros: dict[str, _BoundMacros]) -> None:
        self._macros = macros
        super().__init__(node, config, manifest, RuntimeProvider(), None)

    def _build_namespace(self) -> Any:
        if self.search_package not in self._macros:
            self._macros[self.search_package] = _BoundMacros(super()._build_namespace(), self._ctx)
        self._ctx = self._macros[self.search_package].context
        self._ctx.clear()
        return self._macros[self.search_package]
