"""All that the compiler knows about a tensor."""

import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch.utils._sympy.functions import Max

from opwright import ir
from opwright.compiler.sizes import Shape, Size, dense_strides, divide, product, size_of, typical

TORCH_DTYPES: dict[ir.DType, torch.dtype] = {
    dtype: getattr(torch, str(dtype)) for dtype in ir.DType
}
KERNEL_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}

HOST = torch.device("cpu")


class Format(enum.Enum):
    CONTIGUOUS = "contiguous"
    CHANNELS_LAST = "channels-last"
    STRIDED = "strided"


@dataclass(frozen=True)
class TensorType:
    shape: Shape
    strides: Shape
    dtype: torch.dtype
    device: torch.device
    is_plain: bool = True
    """False where the memory is not the values: a conjugate view, or a sparse tensor."""

    @staticmethod
    def of(tensor: torch.Tensor) -> "TensorType":
        shape = tuple(map(size_of, tensor.shape))
        if tensor.layout is not torch.strided:
            return TensorType(shape, dense_strides(shape), tensor.dtype, tensor.device, False)
        strides = tuple(_without_floors(size_of(stride), shape) for stride in tensor.stride())
        is_plain = not (tensor.is_conj() or tensor.is_neg() or tensor.is_quantized)
        return TensorType(shape, strides, tensor.dtype, tensor.device, is_plain)

    @staticmethod
    def dense(
        shape: Sequence[Size],
        dtype: torch.dtype,
        device: torch.device,
        order: Iterable[int] | None = None,
    ) -> "TensorType":
        return TensorType(tuple(shape), dense_strides(shape, order), dtype, device)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def element_count(self) -> Size:
        return product(self.shape)

    @property
    def order(self) -> list[int]:
        """The axes, from the fastest."""
        return sorted(range(self.rank), key=lambda axis: (typical(self.strides[axis]), -axis))

    @property
    def is_dense(self) -> bool:
        """Whether it covers a range of memory, each element once."""
        return self.has_strides(dense_strides(self.shape, self.order))

    @property
    def format(self) -> Format:
        """A tensor that is in both named formats counts as contiguous."""
        return next(filter(self.is_in, Format))

    def is_in(self, format: Format) -> bool:
        if format is Format.CONTIGUOUS:
            return self.has_strides(dense_strides(self.shape))
        if format is Format.CHANNELS_LAST:
            return self.rank in (4, 5) and self.has_strides(self.channels_last().strides)
        return not (self.is_in(Format.CONTIGUOUS) or self.is_in(Format.CHANNELS_LAST))

    def has_strides(self, strides: Sequence[Size]) -> bool:
        """Strides that lead to no element don't count."""
        return 0 in self.shape or all(
            own == other or size == 1
            for size, own, other in zip(self.shape, self.strides, strides, strict=True)
        )

    def channels_last(self) -> "TensorType":
        order = [1, *range(self.rank - 1, 1, -1), 0]
        return replace(self, strides=dense_strides(self.shape, order))

    def seen_as(self, shape: Sequence[Size], strides: Sequence[Size]) -> "TensorType":
        return TensorType(tuple(shape), tuple(strides), self.dtype, self.device, self.is_plain)

    def reshaped(self, shape: Sequence[Size]) -> "TensorType | None":
        """The same elements in the same order, if strides can say so."""
        runs: list[tuple[Size, Size]] = []
        for size, stride in zip(self.shape, self.strides, strict=True):
            if size != 1:
                continues = bool(runs) and runs[-1][1] == size_of(size * stride)
                runs.append((size_of(runs.pop()[0] * size) if continues else size, stride))
        strides: list[Size] = []
        for size in reversed(shape):
            left, stride = runs.pop() if runs else (1, 1)
            rest = divide(left, size)
            if rest is None:
                return None
            runs += [(rest, size_of(stride * size))] * (rest != 1)
            strides.append(stride)
        return None if runs else self.seen_as(shape, strides[::-1])

    def broadcast_strides(self, shape: Sequence[Size]) -> Shape:
        own = (0 if size == 1 else s for size, s in zip(self.shape, self.strides, strict=True))
        return (0,) * (len(shape) - self.rank) + tuple(own)

    def __str__(self) -> str:
        text = f"{str(self.dtype).removeprefix('torch.')}[{', '.join(map(str, self.shape))}]"
        if not self.is_in(Format.CONTIGUOUS):
            text += f"{{{', '.join(map(str, self.strides))}}}"
        return text + "@host" * (self.device == HOST)


def _without_floors(stride: Size, shape: Shape) -> Size:
    """PyTorch multiplies strides by max(1, size), which matters only where there is no element."""
    if isinstance(stride, int) or not stride.has(Max):
        return stride
    floors = (floor for floor in stride.atoms(Max) if len(floor.args) == 2 and floor.args[0] == 1)
    plain = {floor: floor.args[1] for floor in floors if size_of(floor.args[1]) in shape}
    return size_of(stride.xreplace(plain))
