"""Wrapping another package's functions, in a process where other libraries replace them too."""

import functools
import importlib
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar, TypeVar

T = TypeVar("T")
Function = Callable[..., Any]

_installing = threading.Lock()


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def locate(name: str) -> tuple[Any, str]:
    """The owner and attribute of a name that is written as `module:Class.attribute`."""
    module, _, path = name.partition(":")
    *parents, attribute = path.split(".")
    owner: Any = importlib.import_module(module)
    for parent in parents:
        owner = getattr(owner, parent)
    return owner, attribute


class Patch:
    """Sends calls of the function `name` to `hook`, which gets the function it covers first.

    Each time that another library has replaced or wrapped the function, `install` puts a new
    layer on top. One call can then pass several layers, and only the outermost runs the hook.
    """

    _all: ClassVar[list["Patch"]] = []

    def __init__(self, name: str, hook: Function) -> None:
        self._all.append(self)
        self.name = name
        self._hook = hook
        self._layers: list[object] = []
        self._entered_layer = ContextVar(f"sayso_layer_of_{name}", default=0)

    @functools.cached_property
    def _place(self) -> tuple[Any, str]:
        return locate(self.name)

    def _is_on_top(self) -> bool:
        owner, attribute = self._place
        current = vars(owner).get(attribute)
        return any(current is layer for layer in self._layers)

    @classmethod
    def install_all(cls) -> None:
        for patch in cls._all:
            patch.install()

    def install(self) -> None:
        if self._is_on_top():
            return
        with _installing:
            if self._is_on_top():
                return
            owner, attribute = self._place
            covered = getattr(owner, attribute)
            layer: Any = self._new_layer(covered, number=len(self._layers) + 1)
            stored = inspect.getattr_static(owner, attribute)
            if inspect.ismethod(covered) or isinstance(stored, classmethod | staticmethod):
                layer = staticmethod(layer)
            self._layers.append(layer)
            setattr(owner, attribute, layer)

    def _new_layer(self, covered: Function, number: int) -> Function:
        def chosen() -> Function:
            if self._entered_layer.get() > number:
                return covered
            return functools.partial(self._hook, covered)

        @functools.wraps(covered)
        def layer(*args: Any, **kwargs: Any) -> Any:
            function = chosen()
            with setting(self._entered_layer, number):
                return function(*args, **kwargs)

        @functools.wraps(covered)
        async def async_layer(*args: Any, **kwargs: Any) -> Any:
            function = chosen()
            with setting(self._entered_layer, number):
                return await function(*args, **kwargs)

        return async_layer if inspect.iscoroutinefunction(self._hook) else layer
