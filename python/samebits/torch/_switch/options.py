"""The options of PyTorch's that repeating takes. The switch sets them, and holds them against the program."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch.nn.attention import SDPBackend

from samebits import _torch_private as private

# The part of the error by which the deterministic flag refuses an operator.
_REFUSAL = "does not have a deterministic implementation"
_OTHER_ATTENTION = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH

_lock = threading.RLock()
_is_held = False
# The calls that are running without the flag.
_lifts = 0


def _ignore(*_: object, **__: object) -> None:
    pass


@contextlib.contextmanager
def _flag_held() -> Iterator[None]:
    """With `warn_only`, attention would go on varying, so the flag is set in full."""
    global _is_held
    was_set = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    memory = torch.utils.deterministic
    filled = memory.fill_uninitialized_memory
    with private.replaced("set_flag", lambda _: _ignore):
        with _lock:
            # A program that had set the flag itself keeps the fill.
            memory.fill_uninitialized_memory = filled and was_set
            _is_held = True
            private.set_flag(_lifts == 0, warn_only=False)
        try:
            yield
        finally:
            with _lock:
                _is_held = False
                private.set_flag(was_set, warn_only=only_warned)
                memory.fill_uninitialized_memory = filled


@contextlib.contextmanager
def flag_lifted() -> Iterator[None]:
    """For a call that the flag refuses. All threads share the flag, so only rare calls should come here."""
    global _lifts
    with _lock:
        _lifts += 1
        if _is_held:
            private.set_flag(False)
    try:
        yield
    finally:
        with _lock:
            _lifts -= 1
            if _is_held:
                private.set_flag(_lifts == 0)


def is_refusal(error: RuntimeError) -> bool:
    """The flag refuses a call before the call changes anything."""
    return _REFUSAL in str(error)


def despite_flag(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    try:
        return function(*args, **options)
    except RuntimeError as error:
        if not is_refusal(error):
            raise
    with flag_lifted():
        return function(*args, **options)


@contextlib.contextmanager
def inductors_flag_restored() -> Iterator[None]:
    """In some releases, each compilation copies the deterministic flag into Inductor's options."""
    config = private.inductor_config
    before = getattr(config, "deterministic", None)
    try:
        yield
    finally:
        if before is not None and config.deterministic != before:
            config.deterministic = before


@contextlib.contextmanager
def _cudnn_held(option: str, value: bool) -> Iterator[None]:
    name = f"set_cudnn_{option}"
    set_option, before = getattr(private, name), getattr(torch.backends.cudnn, option)
    # The module's attribute has its own reference to the setter.
    attribute = vars(type(torch.backends.cudnn))[option]
    with private.replaced(name, lambda _: _ignore), mock.patch.object(attribute, "setter", _ignore):
        set_option(value)
        try:
            yield
        finally:
            set_option(before)


def _with_repeating_attention(choose: Callable[..., None]) -> Callable[..., None]:
    """The flag rules cuDNN's attention out, so a program that asks for that alone needs the others."""

    def choose_attention(backends: Any, *args: Any, **options: Any) -> None:
        if list(backends) == [SDPBackend.CUDNN_ATTENTION]:
            backends = [*backends, *_OTHER_ATTENTION]
        choose(backends, *args, **options)

    return choose_attention


def attention_held() -> contextlib.AbstractContextManager[None]:
    return private.replaced("choose_attention", _with_repeating_attention)


@contextlib.contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    """Unlike mock.patch.dict, this leaves alone what the program sets meanwhile."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if os.environ.get(name) != variables[name]:
                continue
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextlib.contextmanager
def held() -> Iterator[None]:
    # Later releases give cuBLAS a workspace for each stream, and the variable only slows their calls.
    cublas = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"} if torch.__version__ < "2.10" else {}
    with (
        environment(cublas),
        _flag_held(),
        _cudnn_held("benchmark", False),
        _cudnn_held("deterministic", True),
    ):
        yield
