"""Typed reads of single YAML values. Every name that reaches C++ is checked here."""

import re

from opwright.codegen.diagnostics import InputError, Location, quote
from opwright.codegen.document import Mapping, Node, Scalar, Sequence, is_null

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,119}")
_RESERVED = re.compile(
    """
    alignas|alignof|and|and_eq|asm|auto|bitand|bitor|bool|break|case|catch|char|char(8|16|32)_t|
    class|compl|concept|const|consteval|constexpr|constinit|const_cast|continue|co_await|co_return|
    co_yield|decltype|default|delete|do|double|dynamic_cast|else|enum|explicit|export|extern|false|
    float|for|friend|goto|if|inline|int|long|mutable|namespace|new|noexcept|not|not_eq|nullptr|
    operator|or|or_eq|private|protected|public|register|reinterpret_cast|requires|restrict|return|
    short|signed|sizeof|static|static_assert|static_cast|struct|switch|template|this|thread_local|
    throw|true|try|typedef|typeid|typename|typeof|union|unsigned|using|virtual|void|volatile|
    wchar_t|while|xor|xor_eq|
    u?int(8|16|32|64)_t|assert|errno|linux|unix|EOF|NULL|NAN|INFINITY|__\\w+|(C10|TORCH|AT)_\\w+
    """,
    re.VERBOSE,
)
# Inside `vendor::at`, the generated `at::Tensor` would no longer mean PyTorch's.
_LIBRARY_NAMESPACES = ("at", "c10", "opwright", "std", "torch")
_TORCH_DEVICES = re.compile(
    "cpu|cuda|fpga|hip|hpu|ideep|ipu|lazy|maia|meta|mkldnn|mps|mtia|opencl|opengl|ve|vulkan|xla|xpu"
)


def describe(node: Node) -> str:
    if isinstance(node, Sequence):
        return "a list"
    if isinstance(node, Mapping):
        return "a mapping"
    if is_null(node):
        return "nothing"
    return f"the {'quoted ' if node.quoted else ''}text {quote(node.text)}"


def wrong_type(node: Node, wanted: str) -> InputError:
    return InputError(node.location, f"found {describe(node)}; write {wanted}")


def text(node: Node, wanted: str = "a name") -> str:
    if not isinstance(node, Scalar) or is_null(node) or not node.text.strip():
        raise wrong_type(node, wanted)
    return node.text.strip()


def is_boolean(node: Node) -> bool:
    return isinstance(node, Scalar) and not node.quoted and node.text.lower() in _BOOLEANS


def boolean(node: Node) -> bool:
    if not is_boolean(node):
        raise wrong_type(node, "true or false, without quotes")
    return _BOOLEANS[text(node).lower()]


def texts(node: Node) -> tuple[str, ...]:
    """Reads a list of texts, or one text as a list of one."""
    if is_null(node):
        return ()
    items = node.items if isinstance(node, Sequence) else [node]
    return tuple(text(item, "text or a list of texts") for item in items)


def identifier_problem(name: str) -> str | None:
    if not IDENTIFIER.fullmatch(name):
        return (
            f"{quote(name)} is not a C++ name; use up to 120 ASCII letters, digits and "
            "underscores, not starting with a digit"
        )
    if _RESERVED.fullmatch(name):
        return f"{quote(name)} is reserved in C++; choose another name"
    return None


def check_identifier(name: str, location: Location) -> str:
    if problem := identifier_problem(name):
        raise InputError(location, problem)
    return name


def identifier(node: Node) -> str:
    return check_identifier(text(node), node.location)


def namespace(node: Node) -> str:
    name = text(node, "a C++ namespace, such as vendor::kernels")
    for depth, part in enumerate(name.split("::")):
        check_identifier(part, node.location)
        if part in _LIBRARY_NAMESPACES and (depth > 0 or part == name):
            raise InputError(node.location, f"{quote(part)} is a library's namespace; use your own")
    return name


def device_problem(name: str) -> str | None:
    """The device names a folder, a C++ namespace and a library of operators."""
    if name in (*_LIBRARY_NAMESPACES, "aten", "prim", "_") or _TORCH_DEVICES.fullmatch(name):
        return f"{quote(name)} is taken; give the device another name"
    return identifier_problem(name)
