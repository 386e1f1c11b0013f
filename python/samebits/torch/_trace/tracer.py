"""A dispatch mode that sees one thread's operators, below autograd, and records what they read and write."""

import contextlib
import multiprocessing.util
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from samebits import _core
from samebits import _torch_private as private
from samebits.launch import trace_format
from samebits.launch.trace_format import ARGUMENTS, GENERATOR, INPUT, OUTPUT, TABLE, Site
from samebits.torch._trace import memory, places
from samebits.torch._trace.memory import UNSOUND, WRITER, sort_out
from samebits.torch._trace.operators import Kind, Operator, describe
from samebits.torch._trace.places import NOWHERE, Place, text_of
from samebits.torch._trace.recorder import Recorder, hash_of

# By the identity of their threads.
TRACERS: dict[int, "Tracer"] = {}
# By the identity of PyTorch's operator, which is kept alive beside it.
_operators: dict[int, tuple[Operator, object]] = {}
_sites: dict[tuple[object, ...], int] = {}


def _append(path: Path, line: str) -> None:
    # One write to a file that is open for appending cannot interleave with another process's.
    with open(path, "ab", buffering=0) as file:
        file.write(line.encode() + b"\n")


def _is_compiling() -> bool:
    """A compiler's operators compute nothing, or nothing that the program sees."""
    return private.compile_context() is not None or private.tracing_context() is not None


def _is_capturing() -> bool:
    """The operators of a CUDA graph do not run as they are captured, and a replay calls none."""
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def _generator_hash(args: Sequence[Any], options: dict[str, Any], inputs: list[Tensor]) -> int:
    generators = [each for each in (*args, *options.values()) if isinstance(each, torch.Generator)]
    device = torch.device(options.get("device") or (inputs[0].device if inputs else "cpu"))
    if generators:
        state = generators[0].get_state()
    else:
        state = torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()
    return _core.hash_on_cpu(state.data_ptr(), state.nbytes, 1)


class Tracer(private.DispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Otherwise torch.compile would leave the program uncompiled."""
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """PyTorch's wrapper would slow every call. `never_compile` does its job."""
        return False

    def __init__(self, folder: Path, fills_with_nan: bool) -> None:
        super().__init__()
        self._folder, self._fills_with_nan = folder, fills_with_nan
        self._thread = threading.get_ident()
        self._nodes = places.NodeWatcher()
        self._recorder: Recorder | None = None
        self._process: object = None
        self.is_paused = False
        self.is_in_compiled_code = False

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), options: Any = None) -> Any:
        options = options or {}
        # The modes below this one are PyTorch's own, for fake tensors and the like. Futures carry a thread's
        # modes into other threads, whose timing is free.
        if (
            self.is_paused
            or private.dispatch_mode_count()
            or _is_compiling()
            or threading.get_ident() != self._thread
        ):
            return function(*args, **options)
        if types and any(each is not Tensor and each is not torch.nn.Parameter for each in types):
            # A subclass such as DTensor turns this into operators on plain tensors, which come here too.
            return NotImplemented
        if id(function) not in _operators:
            _operators[id(function)] = describe(function), function
        operator = _operators[id(function)][0]
        if operator.kind is Kind.SILENT:
            self._nodes.look()
            return function(*args, **options)
        if operator.kind is Kind.RESIZES:
            old_bytes = args[0].untyped_storage().nbytes() if args[0].layout is torch.strided else 0
            memory.fill(result := function(*args, **options), self._fills_with_nan, old_bytes)
            return result
        if operator.kind is Kind.ALLOCATES:
            return self.allocated(operator, function(*args, **options))
        if not (site := self._site(operator)):
            return function(*args, **options)
        if operator.kind is Kind.COLLECTIVE:
            return self._communicate(site, function, args, options)
        if operator.kind is Kind.EXTENSION:
            function = self._traced_within(function)
        return self._compute(operator, site, function, args, options)

    def allocated(self, operator: Operator, tensor: Tensor) -> Tensor:
        memory.fill(tensor, self._fills_with_nan)
        if tensor.layout is torch.strided:
            setattr(tensor.untyped_storage(), WRITER, self._site(operator))
        return tensor

    def _site(self, operator: Operator) -> int:
        """0 for an operator that is not recorded, such as one in a process that compiles for another."""
        node = private.current_node()
        here = places.caller(node is not None)
        self._nodes.look(here if here != NOWHERE else None)
        forward = NOWHERE if node is None else places.forward_place(node)
        if node is not None and here == forward == NOWHERE:
            here = places.caller()
        if here == forward == NOWHERE or _is_capturing():
            return 0
        key = operator.step, here, forward, node is None, self.is_in_compiled_code
        if key not in _sites:
            _sites[key] = self._add_site(operator, here, forward, node is not None)
        return _sites[key]

    def _add_site(self, operator: Operator, here: Place, forward: Place, is_backward: bool) -> int:
        user, library = here[0] or forward[0], here[1] or (None if here[0] else forward[1])
        site = Site(
            operator.name,
            text_of(user or library),
            text_of(user and library),
            is_backward,
            text_of(forward[0] if here[0] and here[0] != forward[0] else None),
            self.is_in_compiled_code,
            operator.kind is Kind.COLLECTIVE,
            operator.atomic,
        )
        _append(self._folder / trace_format.SITES, site.text)
        return site.number

    def _current_recorder(self) -> Recorder:
        if self._recorder is None or self._process is not multiprocessing.current_process():
            self.close()
            self._recorder, self._process = Recorder(self._folder), multiprocessing.current_process()
            # A process that multiprocessing has forked ends without calling atexit's functions.
            if threading.current_thread() is threading.main_thread():
                multiprocessing.util.Finalize(None, self.flush, exitpriority=0)
        return self._recorder

    def _compute(
        self, operator: Operator, site: int, function: Callable[..., Any], args: Any, options: dict[str, Any]
    ) -> Any:
        recorder, step = self._current_recorder(), operator.step
        inputs: list[Tensor] = []
        numbers: list[object] = []
        sort_out(args, inputs, numbers)
        if options:
            sort_out(options.values(), inputs, numbers)
        outputs: list[Tensor] = []
        if operator.written:
            sort_out(
                [args[at] if at < len(args) else options.get(name) for at, name in operator.written],
                outputs,
                [],
            )
            if operator.overwrites:
                inputs = [tensor for tensor in inputs if not any(tensor is output for output in outputs)]
        recorder.note_number(step + ARGUMENTS, site, hash_of(numbers) if numbers else 0)
        if operator.draws:
            recorder.note_number(step + GENERATOR, site, _generator_hash(args, options, inputs))
        reads = (
            [(step + TABLE, inputs[:1]), (step + INPUT, inputs[1:])]
            if operator.gathers
            else [(step + INPUT, inputs)]
        )
        # Inputs that stay as they are can be hashed afterwards, in one launch with the outputs.
        if operator.kind is Kind.EXTENSION or (outputs and not operator.overwrites):
            recorder.note_tensors(site, *reads)
            reads = []

        result = function(*args, **options)

        results = result if isinstance(result, tuple) else (result,)
        if operator.mask is not None and operator.mask < len(args):
            results = tuple(
                each for each, is_wanted in zip(results, args[operator.mask], strict=False) if is_wanted
            )
        numbers = []
        if not outputs or operator.kind is Kind.EXTENSION or len(results) > len(outputs):
            sort_out(results, outputs, numbers)
        if operator.sound_results is not None:
            self._mark(results[operator.sound_results :], UNSOUND)
        elif operator.copies and inputs and outputs:
            self._copied(inputs[0], outputs[0])
        recorder.note_tensors(site, *reads, (step + OUTPUT, outputs))
        if numbers and not outputs and operator.kind is Kind.COMPUTES:
            self._note_numbers(recorder, step + OUTPUT, site, numbers)
        elif operator.copies and inputs and inputs[0].is_cuda and outputs[0].is_cpu:
            recorder.flush()
        return result

    def _copied(self, source: Tensor, copy: Tensor) -> None:
        if getattr(source.untyped_storage(), WRITER, 0) == UNSOUND:
            self._mark([copy], UNSOUND)
        if source.is_cuda and copy.is_cpu:
            # With `non_blocking`, the data has yet to arrive.
            torch.cuda.current_stream(source.device).synchronize()

    def _note_numbers(self, recorder: Recorder, step: int, site: int, numbers: list[object]) -> None:
        """The program has just waited for the GPU, so flushing costs little."""
        recorder.note_number(step, site, hash_of(numbers))
        recorder.flush()
        if any(number != number for number in numbers) and ("NaN", site) not in _sites:
            _sites["NaN", site] = site
            _append(self._folder / trace_format.NANS, str(site))

    def _mark(self, values: Any, writer: int) -> None:
        tensors: list[Tensor] = []
        sort_out(values, tensors, [])
        for tensor in tensors:
            setattr(tensor.untyped_storage(), WRITER, writer)

    def _communicate(
        self, site: int, function: Callable[..., Any], args: Any, options: dict[str, Any]
    ) -> Any:
        # A rank that causes a difference must have written it down before another rank can see it.
        self.flush()
        result = function(*args, **options)
        self._mark((args, result), site)
        return result

    def _traced_within(self, function: Any) -> Callable[..., Any]:
        def call(*args: Any, **options: Any) -> Any:
            tensors: list[Tensor] = []
            sort_out((args, tuple(options.values())), tensors, [])
            if not tensors or any(
                each.layout is not torch.strided for each in args if isinstance(each, Tensor)
            ):
                return function(*args, **options)
            # Straight to the device's kernel, so that the call does not come here again.
            keys = private.DispatchKeySet(
                torch.DispatchKey.CUDA if any(each.is_cuda for each in tensors) else torch.DispatchKey.CPU
            )
            private.push_mode(self)
            try:
                return function.redispatch(keys, *args, **options)
            finally:
                private.pop_mode(None)

        return call

    def call_kernel(self, operator: Operator, call: Callable[[], Any], arguments: Sequence[Any]) -> Any:
        """For a kernel that bypasses the dispatcher, and may write any of its arguments."""
        if self.is_paused or _is_compiling():
            return call()
        # A kernel may be tuned as it is launched, with as many trials as fit in some time.
        with self.paused():
            site = self._site(operator)
            tensors = self._enter(operator, site, arguments)
            result = call()
            self._leave(operator, site, tensors)
        return result

    def call_graph(
        self, operator: Operator, call: Callable[[list[Any]], Any], inputs: list[Any], written: Sequence[int]
    ) -> Any:
        """For compiled code. What it calls is traced too, where it can be."""
        if self.is_paused or _is_compiling():
            return call(inputs)
        was_in_compiled_code, self.is_in_compiled_code = self.is_in_compiled_code, True
        try:
            with self.paused():
                site = self._site(operator)
                self._enter(operator, site, inputs)
            changed = [inputs[at] for at in written]
            results = call(inputs)
            with self.paused():
                self._leave(operator, site, (changed, results))
            return results
        finally:
            self.is_in_compiled_code = was_in_compiled_code

    def _enter(self, operator: Operator, site: int, arguments: Sequence[Any]) -> list[Tensor]:
        tensors: list[Tensor] = []
        numbers: list[object] = []
        if site:
            sort_out(arguments, tensors, numbers)
            recorder = self._current_recorder()
            recorder.note_number(operator.step + ARGUMENTS, site, hash_of(numbers))
            recorder.note_tensors(site, (operator.step + INPUT, tensors))
        return tensors

    def _leave(self, operator: Operator, site: int, results: Sequence[Any]) -> None:
        tensors: list[Tensor] = []
        if site:
            sort_out(results, tensors, [])
            self._current_recorder().note_tensors(site, (operator.step + OUTPUT, tensors))

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        was_paused, self.is_paused = self.is_paused, True
        try:
            yield
        finally:
            self.is_paused = was_paused

    def flush(self) -> None:
        if self._recorder is not None:
            self._recorder.flush()

    def close(self) -> None:
        if self._recorder is not None:
            self._recorder.close()
        self.forget()

    def forget(self) -> None:
        """In a forked child, whose parent goes on with the trace."""
        self._recorder = None
