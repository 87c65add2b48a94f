"""PyTorch's own operators, read from the installed torchgen.

Modelling all of native_functions.yaml takes over a second, so its text is only indexed, and an
entry is handed to torchgen when a backend file names it.
"""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import torchgen
import yaml
from torchgen.model import DeviceCheckType, DispatchKey, Location, NativeFunction
from torchgen.native_function_generation import add_generated_native_functions

from opwright.codegen.model import Operator, UpstreamMeta, Variants
from opwright.codegen.versions import Version, parse_version

_TORCHGEN = Path(torchgen.__file__).parent
_NATIVE = _TORCHGEN / "packaged/ATen/native"

# PyTorch's file leaves the device check on for these, where it has no effect since they have no
# CUDA kernel. Their tensors are on different devices by design.
_MIXES_DEVICES = re.compile(
    r"""
    _copy_from | _copy_from_and_resize | copy | type_as | resize_as_ | _reshape_from_tensor
    | result_type\.Tensor | _has_compatible_shallow_copy_type | _unsafe_index\.Tensor
    | tensor_split\.tensor_indices_or_sections | ctc_loss\.\w+
    | (lstm|gru|rnn_tanh|rnn_relu)\.data | _pack_padded_sequence(_backward)? | _pad_packed_sequence
    """,
    re.VERBOSE,
)


@cache
def installed_version() -> Version | None:
    """The version of the torch that torchgen came with, found without importing it."""
    path = Path(torchgen.__file__).resolve().parents[1] / "torch/version.py"
    if not path.exists():
        return None
    match = re.search(r"__version__ = ['\"](.*)['\"]", path.read_text("utf-8"))
    return parse_version(match[1]) if match else None


class Upstream:
    def __init__(self) -> None:
        tags = (_NATIVE / "tags.yaml").read_text("utf-8")
        self.tags: set[str] = set(re.findall(r"^- tag: (\w+)", tags, re.MULTILINE))
        self._texts: dict[str, str] = {}
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        # torchgen derives some variants, and the file only names them beside their source.
        self._derived_from: dict[str, str] = {}
        self._operators: dict[str, Operator] = {}
        self._with_cuda_kernel: set[str] = set()

        for text in (_NATIVE / "native_functions.yaml").read_text("utf-8").split("\n- func:")[1:]:
            name = text[: text.index("(")].strip()
            self._texts[name] = "- func:" + text
            self._by_stem[name.partition(".")[0]].append(name)
            if "\n  autogen:" in text:
                derived = text.partition("\n  autogen:")[2].partition("\n")[0].partition("#")[0]
                self._derived_from |= dict.fromkeys(derived.replace(",", " ").split(), name)

    @property
    def names(self) -> list[str]:
        """Includes a few derived variants that the file asks for and torchgen declines."""
        return [*self._texts, *self._derived_from]

    def find(self, name: str) -> Operator | None:
        if name not in self._operators:
            if name in self._texts:
                function = self._function(name)
                self._operators[name] = self._operator(function, function)
            elif name in self._derived_from:
                self._derive(self._function(self._derived_from[name]))
        return self._operators.get(name)

    def overloads(self, stem: str) -> list[Operator]:
        """The overloads `stem.*` that PyTorch declares by hand."""
        return [op for name in self._by_stem.get(stem, ()) if (op := self.find(name))]

    def variants(self, op: Operator) -> Variants:
        declared = self._relatives(op.root)
        derived = [name for name, source in self._derived_from.items() if source in declared]
        signature = op.schema.signature()
        relatives = filter(None, map(self.find, [*declared, *derived]))
        return Variants.of([*(r for r in relatives if r.schema.signature() == signature), op])

    def _relatives(self, root: str) -> list[str]:
        stems = (root, f"{root}_", f"{root}_functional", f"__{root}__", f"__i{root}__")
        return [name for stem in stems for name in self._by_stem.get(stem, ())]

    def _function(self, name: str) -> NativeFunction:
        (fields,) = yaml.load(self._texts[name], yaml.CSafeLoader)
        location = Location("native_functions.yaml", 0)
        function, kernels = NativeFunction.from_yaml(fields, location, self.tags)
        if DispatchKey.CUDA in kernels or function.structured_delegate is not None:
            self._with_cuda_kernel.add(name)
        return function

    def _derive(self, source: NativeFunction) -> None:
        signature = source.func.signature()
        relatives = map(self._function, self._relatives(source.root_name))
        functions = [f for f in relatives if f.func.signature() == signature]
        declared = len(functions)
        add_generated_native_functions(functions, defaultdict(dict))
        for function in functions[declared:]:
            self._operators.setdefault(str(function.func.name), self._operator(function, source))

    def _operator(self, function: NativeFunction, source: NativeFunction) -> Operator:
        """A derived variant is a composite upstream, so it takes the checks of its `source`."""
        meta = UpstreamMeta(function.structured_inherits, function.precomputed)
        source_name = str(source.func.name)
        return Operator(
            "aten",
            function.func,
            tags=tuple(sorted(function.tags)),
            checks_devices=source.device_check is DeviceCheckType.ExactSame
            and not _MIXES_DEVICES.fullmatch(source_name),
            # A composite such as `multiply` gets a Python number as a 0-dim CPU tensor.
            admits_cpu_scalars=source_name not in self._with_cuda_kernel,
            guards_device=source.device_guard,
            upstream_meta=meta if function.structured else None,
            const_mutable_tensors=function.use_const_ref_for_mutable_tensors,
            tensor_list_refs=function.part_of_structured_group,
            no_cpp_default=frozenset(function.cpp_no_default_args),
        )


@cache
def installed_operators() -> Upstream:
    return Upstream()
