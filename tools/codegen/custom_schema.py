"""Parses the schema of a custom op, and derives its in-place and out variants.

torchgen accepts any text as a name or a default, and PyTorch aborts at import on a schema that it
can't parse. Both are caught here, where there is a line to point at.
"""

import keyword
import re
from dataclasses import replace

from torchgen.model import (
    Annotation,
    Argument,
    BaseTy,
    BaseType,
    FunctionSchema,
    ListType,
    OptionalType,
    SchemaKind,
    Type,
)

from opwright.codegen.diagnostics import InputError, Location, quote
from opwright.codegen.values import check_identifier

MAX_SCHEMA_LENGTH = 8192
MAX_OUTPUTS = 26  # One alias letter each.

_TENSOR = BaseType(BaseTy.Tensor)
_EXAMPLE = "write it like scale(Tensor self, float factor=1.0) -> Tensor"
_STRING = r"""'[^'\\]*'|"[^"\\]*\""""
_ARGUMENT_TYPE = re.compile(
    r"""
    Tensor\?\[\]
    | (Tensor|Scalar|float)\[\]\??
    | (int|SymInt)\[([1-9][0-9]?)?\]\??
    | bool\[[1-4]\]\??
    | (Tensor|Scalar|int|SymInt|float|bool|str|ScalarType|Layout|Device|MemoryFormat)\??
    | Generator\? | (Storage|Stream|Dimname)\?? | Dimname\[1?\]\??
    """,
    re.VERBOSE,
)
_RETURN_TYPE = re.compile(r"Tensor(\[\]|\?)?|Scalar|int|SymInt|float|bool|ScalarType")
_ANNOTATION = re.compile(r"[a-z]!?( -> \*)?")
_INTEGER = r"-?(0|[1-9][0-9]{0,17}|[1-8][0-9]{18})|9223372036854775807"
_NUMBER = rf"{_INTEGER}|-?[0-9]{{1,30}}(\.[0-9]{{0,30}}(e[-+]?[0-9]{{1,2}})?|e[-+]?[0-9]{{1,2}})"
_DEFAULTS = {
    "int": f"{_INTEGER}|Mean",
    "SymInt": _INTEGER,
    "float": _NUMBER,
    "Scalar": f"{_NUMBER}|True|False",
    "bool": "True|False",
    "str": _STRING,
    "ScalarType": "float|long|complex",
    "Layout": "strided",
    "MemoryFormat": "contiguous_format",
}
# PyTorch reads schemas with TorchScript's lexer. Its own ops have `from` as an argument.
_SCHEMA_KEYWORDS = {*keyword.kwlist, "Ellipsis", "NoneType"} - {"from"}
# The C shim gives these names to parameters and variables of its own.
_SHIM_NAME = re.compile(r"ret[0-9]+|tmp_result|\w*_(len|index)_")


def parse_custom_schema(text: str, location: Location) -> FunctionSchema:
    if len(text) > MAX_SCHEMA_LENGTH:
        raise InputError(location, f"the schema is over {MAX_SCHEMA_LENGTH} characters; shorten it")
    if "(" not in text or "->" not in text:
        raise InputError(location, f"a custom op needs its whole schema; {_EXAMPLE}")
    if "::" in text.partition("(")[0]:
        raise InputError(location, "a custom op's namespace is the device's name; leave it out")
    spaced = _respace(text)
    if not (spaced.isascii() and spaced.isprintable()):
        raise InputError(location, "PyTorch parses schemas as printable ASCII; remove the rest")
    try:
        schema = FunctionSchema.parse(spaced)
        schema.kind()
    except Exception as error:  # torchgen refuses with whatever exception is at hand.
        reason = quote(str(error).partition("\n")[0])
        raise InputError(location, f"invalid schema ({reason}); {_EXAMPLE}") from None
    _check_names(schema, location)
    _check_types(schema, location)
    _check_defaults(schema, location)
    return schema


def _respace(text: str) -> str:
    """Spaces a schema in the one way that torchgen accepts, leaving strings alone."""
    pieces = re.split(f"({_STRING})", text)
    for index in range(0, len(pieces), 2):
        piece = re.sub(r" ?([(\[,=]) ?| ([)\]])", r"\1\2", re.sub(r"\s+", " ", pieces[index]))
        piece = re.sub(r"(\[[^\[\]]*\])|,", lambda match: match[1] or ", ", piece)
        pieces[index] = re.sub(" ?-> ?", " -> ", piece)
    return re.sub(r"-> \((Tensor|int|float|bool)\)$", r"-> \1", "".join(pieces))


def _check_names(schema: FunctionSchema, location: Location) -> None:
    check_identifier(str(schema.name.name), location)
    check_identifier(schema.name.name.base, location)
    check_identifier(schema.name.unambiguous_name(), location)
    overload = schema.name.overload_name
    if overload == "default" or overload.startswith("__") or overload[:1].isdigit():
        raise InputError(location, f"PyTorch refuses the overload {quote(overload)}; rename it")
    results = [result.name for result in schema.returns if result.name is not None]
    arguments = [argument.name for argument in schema.arguments.flat_all]
    for word in (str(schema.name.name), overload, *arguments, *results):
        if word in _SCHEMA_KEYWORDS:
            raise InputError(
                location, f"{quote(word)} is a keyword to PyTorch; choose another name"
            )
    seen = set()
    for name in arguments:
        check_identifier(name, location)
        if name in seen:
            raise InputError(location, f"two arguments are named {quote(name)}; rename one")
        if _SHIM_NAME.fullmatch(name):
            raise InputError(location, f"the C shim uses the name {quote(name)}; choose another")
        seen.add(name)
    for name in results:
        if not name.isidentifier():
            raise InputError(location, f"{quote(name)} can't name a result; use a word")


def _check_types(schema: FunctionSchema, location: Location) -> None:
    typed: list[tuple[Type, Annotation | None, re.Pattern[str]]] = [
        *((a.type, a.annotation, _ARGUMENT_TYPE) for a in schema.arguments.flat_all),
        *((r.type, r.annotation, _RETURN_TYPE) for r in schema.returns),
    ]
    for type_, annotation, allowed in typed:
        if not allowed.fullmatch(str(type_)):
            raise InputError(
                location,
                f"the type {quote(str(type_))} has no C++ form here; use tensors, numbers, "
                "strings, or lists of tensors or numbers",
            )
        if annotation is not None and not _ANNOTATION.fullmatch(str(annotation)):
            raise InputError(
                location, f"unknown alias {quote(str(annotation))}; write Tensor(a) or Tensor(a!)"
            )
    if any(result.is_write and result.type != _TENSOR for result in schema.returns):
        raise InputError(location, "only a plain Tensor can be returned as mutated; return ()")


def _check_defaults(schema: FunctionSchema, location: Location) -> None:
    for argument in schema.arguments.flat_all:
        if argument.default is not None and not _is_default(argument.default, argument.type):
            raise InputError(
                location,
                f"{quote(argument.default)} is not a default for {argument.type} {argument.name}; "
                "write a literal of that type (a string takes no backslash)",
            )
    defaulted = False
    for argument in schema.arguments.flat_positional:
        if defaulted and argument.default is None:
            raise InputError(
                location,
                f"{quote(argument.name)} follows an argument with a default; give it one, or put "
                "'*' before it",
            )
        defaulted = argument.default is not None


def _is_default(text: str, type_: Type) -> bool:
    if isinstance(type_, OptionalType):
        return text == "None" or _is_default(text, type_.elem)
    if not isinstance(type_, ListType):
        return str(type_) in _DEFAULTS and bool(re.fullmatch(_DEFAULTS[str(type_)], text))
    if text[0] + text[-1] != "[]":
        repeats = type_.size is not None and str(type_.elem) != "bool"  # `int[2] stride=1`
        return repeats and bool(re.fullmatch(_INTEGER, text))
    return text == "[]" or all(_is_default(item, type_.elem) for item in text[1:-1].split(","))


def returns_fresh_tensors(schema: FunctionSchema) -> bool:
    """Whether an out variant could take each result as one more argument."""
    return (
        schema.kind() is SchemaKind.functional
        and schema.arguments.tensor_options is None
        and 0 < len(schema.returns) <= MAX_OUTPUTS
        and all(r.type == _TENSOR and r.annotation is None for r in schema.returns)
        and any(a.type.is_tensor_like() for a in schema.arguments.flat_all)
    )


def out_variant(functional: FunctionSchema) -> FunctionSchema:
    taken = {argument.name for argument in functional.arguments.flat_all}
    count = len(functional.returns)
    outs, returns = [], []
    for index, result in enumerate(functional.returns):
        name = "out" if count == 1 else f"out{index}"
        while name in taken:
            name += "_"
        written = Annotation.parse(f"{chr(ord('a') + index)}!")
        outs.append(Argument(name, _TENSOR, None, written))
        returns.append(replace(result, annotation=written))
    overload = functional.name.overload_name
    return FunctionSchema(
        functional.name.with_overload(f"{overload}_out" if overload else "out"),
        replace(functional.arguments, out=tuple(outs)),
        tuple(returns),
    )


def inplace_variant(functional: FunctionSchema) -> FunctionSchema | None:
    """The variant that overwrites the first argument, which PyTorch's convention names `self`."""
    arguments = functional.arguments.flat_all
    if (
        len(functional.returns) != 1
        or not functional.arguments.flat_positional
        or arguments[0].type != _TENSOR
        or any(argument.name == "self" for argument in arguments[1:])
    ):
        return None
    rest = str(functional.arguments).removeprefix(str(arguments[0]))
    name = replace(functional.name, name=replace(functional.name.name, inplace=True))
    return FunctionSchema.parse(f"{name}(Tensor(a!) self{rest}) -> Tensor(a!)")
