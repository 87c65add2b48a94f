"""A checked backend: all that the C++ is written from."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from torchgen.model import FunctionSchema, Precompute, SchemaKind

BACKEND_KEY = "PrivateUse1"
AUTOGRAD_KEY = "AutogradPrivateUse1"
QUANTIZED_KEY = "QuantizedPrivateUse1"
SPARSE_KEY = "SparsePrivateUse1"

_VARIANT_KINDS = (SchemaKind.functional, SchemaKind.inplace, SchemaKind.out)


@dataclass(frozen=True)
class UpstreamMeta:
    """PyTorch's `at::meta::structured_<name of the functional variant>`."""

    inherits: str | None
    precomputed: Precompute | None


@dataclass(frozen=True, eq=False)
class Operator:
    """One overload, as PyTorch or a `custom` entry declares it."""

    library: str
    schema: FunctionSchema
    tags: tuple[str, ...] = ()
    checks_devices: bool = True
    admits_cpu_scalars: bool = False
    guards_device: bool = True
    upstream_meta: UpstreamMeta | None = None  # Only on an out variant.
    # These three decide its C++ signature.
    const_mutable_tensors: bool = False
    tensor_list_refs: bool = False
    no_cpp_default: frozenset[str] = frozenset()

    @cached_property
    def name(self) -> str:
        return str(self.schema.name)

    @property
    def qualified_name(self) -> str:
        return f"{self.library}::{self.name}"

    @cached_property
    def identifier(self) -> str:
        return self.schema.name.unambiguous_name()

    @property
    def root(self) -> str:
        """The name shared by all overloads and variants. It picks the header and the shard."""
        return self.schema.name.name.base

    @cached_property
    def kind(self) -> SchemaKind:
        return self.schema.kind()

    @property
    def is_custom(self) -> bool:
        return self.library != "aten"


@dataclass(frozen=True)
class Variants:
    """The overloads that compute the same thing."""

    functional: Operator | None
    inplace: Operator | None
    out: Operator | None

    @staticmethod
    def of(ops: Iterable[Operator]) -> "Variants":
        by_kind = {op.kind: op for op in ops}
        return Variants(*map(by_kind.get, _VARIANT_KINDS))


@dataclass(frozen=True)
class Function:
    """A C++ function that the backend's author defines."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}::{self.name}"


@dataclass(frozen=True)
class Origin:
    """The entry that a wrapper came from. It has no line, which would tie shards together."""

    file: str
    entry: str


@dataclass(frozen=True, kw_only=True)
class Wrapper:
    """What is registered for one operator under one dispatch key."""

    op: Operator
    origin: Origin
    checks_devices: bool
    admits_cpu_scalars: bool = False  # Whether that check passes over 0-dim CPU tensors.
    key: str = BACKEND_KEY
    symint: bool = False
    observed: bool = True  # Whether the op hook sees it.


@dataclass(frozen=True, kw_only=True)
class Forward(Wrapper):
    """Calls a kernel that has the operator's own signature."""

    kernel: Function


@dataclass(frozen=True, kw_only=True)
class ThroughOut(Wrapper):
    """A functional or in-place variant that calls its unstructured out variant's kernel."""

    primary: Forward
    functional: Operator


@dataclass(frozen=True)
class OpHost:
    """Host logic registered with the runtime under this name."""

    name: str


@dataclass(frozen=True)
class Impl:
    """How a structured variant computes, once meta has sized its outputs."""

    op: Operator  # The out variant, or an in-place variant with a kernel of its own.
    kernel: Function | OpHost
    precomputed: Precompute | None
    pass_iterator: bool


@dataclass(frozen=True)
class Group:
    """Structured variants: one meta, then an impl."""

    meta: UpstreamMeta | OpHost | Function
    impl: Impl
    inplace_impl: Impl | None
    functional: Wrapper
    inplace: Wrapper | None
    out: Wrapper

    @property
    def wrappers(self) -> tuple[Wrapper, ...]:
        return tuple(w for w in (self.functional, self.inplace, self.out) if w is not None)


@dataclass(frozen=True)
class Backend:
    device: str
    namespace: str
    groups: tuple[Group, ...]
    unstructured: tuple[Forward | ThroughOut, ...]

    @property
    def wrappers(self) -> list[Wrapper]:
        return [*(w for group in self.groups for w in group.wrappers), *self.unstructured]
