"""Code. It belongs to no client, and is loaded wherever it is used."""

from __future__ import annotations

import ctypes
import dataclasses
import os
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p
from typing import Any, Union

import numpy as np
from numpy.typing import DTypeLike

from . import _signature, _structs, errors
from ._connection import Connection, Handle, aside
from ._dtypes import device_dtype
from ._library import c_string, failure, lib
from ._memory import Memory
from ._signature import Parameter
from .array import Array
from .client import Client, default_client
from .stream import Stream

FORMATS = ("source", "ptx", "cubin", "fatbin")


def _strings(texts: Sequence[str]) -> Any:
    return (c_char_p * (len(texts) + 1))(*map(c_string, texts))


@dataclasses.dataclass
class Loaded:
    """A module in one connection, on one device."""

    module: Handle
    kernels: dict[str, Handle] = dataclasses.field(default_factory=dict)

    def kernel(self, name: str) -> Handle:
        if name not in self.kernels:
            made = self.module.connection.make(
                lib.gc_module_kernel, lib.gc_kernel_release, self.module.pointer, c_string(name)
            )
            self.kernels.setdefault(name, made)  # Another thread may be using its own already.
        return self.kernels[name]


class Module:
    """CUDA C++ source, PTX, a cubin or a fatbin, whose kernels share its variables.

    `kernels` names those that will be used, which saves a compile for each. Template instances must
    be among them. `options` are NVRTC's, and `headers` maps what #include says to its text.
    """

    def __init__(
        self,
        code: str | bytes,
        *,
        kernels: Sequence[str] = (),
        format: str = "source",
        options: Sequence[str] = (),
        defines: Mapping[str, object] | None = None,
        headers: Mapping[str, str | bytes] | None = None,
        file_name: str = "kernel.cu",
    ) -> None:
        if format not in FORMATS:
            raise errors.ArgumentError(f"a format is one of {', '.join(FORMATS)}, not {format!r}")
        if isinstance(options, str) or isinstance(kernels, str):
            raise TypeError("options and kernels are sequences of strings, not one string")
        self.code = code.encode() if isinstance(code, str) else bytes(code)
        self.format, self.options, self.file_name = format, tuple(options), file_name
        self.defines, self.headers = dict(defines or {}), dict(headers or {})
        self._names = tuple(kernels)
        self._has_probes = format == "source" and bool(kernels)
        self._parameters: dict[str, list[Parameter]] = {}
        self._loads: dict[tuple[Connection, int], Loaded] = {}

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        *,
        include_dirs: Sequence[str | os.PathLike[str]] = (),
        **settings: Any,
    ) -> Module:
        """Tells the format by the content, and takes along the headers that a source includes."""
        found = ctypes.POINTER(_structs.Source)()
        folders = _strings([os.fspath(folder) for folder in include_dirs])
        status = lib.gc_source_read(c_string(path), folders, byref(found))
        if status:
            raise failure(status)
        source, headers = found.contents, dict[str, Union[str, bytes]]()
        while source.headers and source.headers[len(headers)].name:
            header = source.headers[len(headers)]
            headers[os.fsdecode(header.name)] = header.text
        code = ctypes.string_at(source.code, source.code_size or -1)
        format, file_name = FORMATS[source.format], os.fsdecode(source.file_name)
        lib.gc_source_free(found)
        return cls(code, format=format, headers=headers, file_name=file_name, **settings)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loads": {}}

    def _compile(self, connection: Connection, device: int, names: Sequence[str]) -> Loaded:
        """With a probe for each of the names."""
        code = self.code + (_signature.probes_for(names).encode() if names else b"")
        text = ctypes.create_string_buffer(code)
        headers = [
            _structs.Header(c_string(name), body.encode() if isinstance(body, str) else body)
            for name, body in self.headers.items()
        ]
        is_source = self.format == "source"
        source = _structs.Source(
            format=FORMATS.index(self.format),
            code=ctypes.addressof(text),
            code_size=len(code),
            file_name=c_string(self.file_name),
            options=_strings(self.options),
            defines=_strings([f"{name}={value}" for name, value in self.defines.items()]),
            headers=(_structs.Header * (len(headers) + 1))(*headers),
            names=_strings([name for name in self._names if is_source and "<" in name]),
        )
        args = connection.pointer, device, byref(source)
        return Loaded(connection.make(lib.gc_module_load, lib.gc_module_release, *args))

    def _load(self, connection: Connection, device: int) -> Loaded:
        if self._has_probes:
            try:
                return self._compile(connection, device, self._names)
            except errors.CompileError:
                pass  # An overloaded name cannot be probed, and a real error is clearer without.
        loaded = self._compile(connection, device, ())
        self._has_probes = False
        return loaded

    def loaded(self, stream: Stream) -> Loaded:
        key = stream.handle.connection, stream.device
        found = self._loads.get(key)
        if found is None:
            found = self._loads.setdefault(key, aside(lambda: self._load(*key)))
            for old in [each for each in list(self._loads) if not each[0].is_usable]:
                self._loads.pop(old, None)
        return found

    def _probe(self, name: str, stream: Stream, count: int) -> list[int] | None:
        if name in self._names:
            index, loaded = self._names.index(name), self.loaded(stream)
            if not self._has_probes:
                return None
        else:
            connection = stream.handle.connection
            try:
                index, loaded = 0, aside(lambda: self._compile(connection, stream.device, [name]))
            except errors.CompileError:
                return None
        # On a stream of its own, so that it joins no scope and takes no live stream's error.
        with stream.client.stream(stream.device, non_blocking=True) as own:
            codes = own.client.empty(count + 1, np.uint32)
            launch = _structs.Launch(
                kernel=loaded.kernel(_signature.probe_name(index)).pointer,
                grid=(1, 1, 1),
                block=(1, 1, 1),
                arg_count=1,
                args=_signature.encode_array(codes, own),
            )
            own.queue(lib.gc_execute, byref(launch))
            return list(map(int, codes.get()[1:]))

    def parameters(self, name: str, stream: Stream) -> list[Parameter]:
        if name not in self._parameters:
            kernel, info = self.loaded(stream).kernel(name), _structs.KernelInfo()
            kernel.connection.call(lib.gc_kernel_get_info, kernel.pointer, byref(info))
            sizes = info.param_sizes[: info.param_count]
            codes = self._probe(name, stream, len(sizes)) if self.format == "source" else None
            text = self.code.decode(errors="replace") if self.format == "ptx" else ""
            self._parameters[name] = (
                _signature.from_ptx(text, name, sizes)
                if codes is None
                else _signature.from_report(sizes, codes)
            )
        return self._parameters[name]

    def variable(
        self,
        name: str,
        dtype: DTypeLike,
        *,
        client: Client | None = None,
        device: int | None = None,
    ) -> Array:
        """A __device__ or __constant__ variable. Each client has its own on each device."""
        stream = (client or default_client()).current_stream(device)
        module = self.loaded(stream).module
        handle = module.connection.make(
            lib.gc_module_variable, lib.gc_buffer_release, module.pointer, c_string(name)
        )
        memory = Memory(stream.client, handle)
        return Array(memory, (memory.size,), np.dtype(np.uint8)).view(device_dtype(dtype))
