"""Reads and merges backend files: their settings, and the entries meant for this torch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from torchgen.model import DispatchKey

from opwright.codegen import values, versions
from opwright.codegen.diagnostics import InputError, Location, Report, quote
from opwright.codegen.document import Mapping, Node, Sequence, is_null, read_document
from opwright.codegen.entries import Entry, Section, read_entry
from opwright.codegen.keys import BOOLEAN, IDENTIFIER, NAMESPACE, Key, Kind
from opwright.codegen.model import BACKEND_KEY

SECTIONS = {section.value: section for section in Section} | {"official": Section.SUPPORTED}
# Keys that other generators act on. They are accepted, and named once in a note.
FOREIGN_TOP_KEYS = ("class_name", "device_guard", "extra_headers")
FOREIGN_ENTRY_KEYS = ("dvm", "exposed", "gen_opapi", "internal_format_opapi")
VERSION_KEYS = ("acl_op", "op_api")


@dataclass
class BackendFiles:
    backend: str | None = None
    cpp_namespace: str | None = None
    entries: list[Entry] = field(default_factory=list)
    # Names whose entries are all for other versions of torch.
    left_out: set[str] = field(default_factory=set)


def read_backend_files(
    paths: Iterable[str], torch_version: Callable[[], versions.Version | None], report: Report
) -> BackendFiles:
    reader = _Reader(torch_version, report)
    for path in paths:
        with report.collecting():
            if (root := read_document(path, report)) is not None:
                reader.read(root)
    return reader.finish()


def _backend(node: Node) -> str:
    name = values.identifier(node)
    if name != BACKEND_KEY and name in DispatchKey.__members__:
        raise InputError(
            node.location,
            f"{name} is one of PyTorch's own dispatch keys; write {BACKEND_KEY} or your device's "
            "name",
        )
    if problem := values.device_problem(name.lower()):
        raise InputError(node.location, problem)
    return name


SETTINGS = {
    "backend": Key(Kind(_backend, IDENTIFIER.schema), f"{BACKEND_KEY}, or your own name for it."),
    "cpp_namespace": Key(NAMESPACE, "Where kernels are defined. Default: the device's name."),
    "use_out_as_primary": Key(BOOLEAN, "The default of the entry key of that name, in this file."),
    "all_version": Key(Kind(versions.listed_versions, {}), "The versions of torch that it is for."),
}
_TOP_KEYS = (*SETTINGS, *SECTIONS)


class _Reader:
    def __init__(
        self, torch_version: Callable[[], versions.Version | None], report: Report
    ) -> None:
        self._torch_version = torch_version
        self._report = report
        self._files = BackendFiles()
        self._settings: dict[str, tuple[str, Location]] = {}
        self._foreign_keys: set[str] = set()

    def read(self, root: Node) -> None:
        if not isinstance(root, Mapping):
            raise values.wrong_type(root, "a mapping with keys such as 'supported'")
        out_as_primary = False
        for key, node in root.values.items():
            with self._report.collecting():
                if key in FOREIGN_TOP_KEYS:
                    self._foreign_keys.add(key)
                elif key not in _TOP_KEYS:
                    advice = self._report.suggest(
                        key, _TOP_KEYS, f"a file takes {', '.join(_TOP_KEYS)}"
                    )
                    raise InputError(root.key_locations[key], f"unknown key {quote(key)}; {advice}")
                elif key in SETTINGS:
                    value = SETTINGS[key].kind.read(node)
                    if key == "use_out_as_primary":
                        out_as_primary = value
                    elif key == "all_version":
                        self._check_all_version(value, node)
                    else:
                        setattr(self._files, key, self._agreed(key, value, node))
        for key, node in root.values.items():
            if key in SECTIONS and not is_null(node):
                with self._report.collecting():
                    self._read_section(SECTIONS[key], node, out_as_primary)

    def finish(self) -> BackendFiles:
        files, notes = self._files, self._report.notes
        if not files.entries:
            notes.append("the files list no operator")
        if self._foreign_keys:
            notes.append(f"keys with no effect here: {', '.join(sorted(self._foreign_keys))}")
        files.left_out -= {e.name for e in files.entries if e.section is not Section.SYMINT}
        if files.left_out:
            names = ", ".join(map(quote, sorted(files.left_out)))
            notes.append(f"not generated, being marked for other versions of torch: {names}")
        return files

    def _agreed(self, key: str, value: str, node: Node) -> str:
        first, location = self._settings.setdefault(key, (value, node.location))
        if first != value:
            raise InputError(node.location, f"{key} is {quote(first)} at {location}; keep one")
        return value

    def _version(self, node: Node) -> versions.Version:
        version = self._torch_version()
        if version is None:
            raise InputError(
                Location(node.location.file),
                "the file has version marks, and no torch is installed beside torchgen; pass "
                "--torch_version",
            )
        return version

    def _check_all_version(self, listed: list[versions.Version], node: Node) -> None:
        major, minor = self._version(node)
        if (major, minor) not in listed:
            raise InputError(
                node.location,
                f"this is torch {major}.{minor}; add v{major}.{minor} or use a listed version",
            )

    def _read_section(self, section: Section, node: Node, out_as_primary: bool) -> None:
        if not isinstance(node, Sequence):
            raise values.wrong_type(node, "a list of entries, each starting with '- '")
        for item in node.items:
            if not is_null(item):
                with self._report.collecting():
                    self._read_entry(section, item, out_as_primary)

    def _read_entry(self, section: Section, node: Node, out_as_primary: bool) -> None:
        marks: dict[str, bool] = {}
        names_dense_kernel = False
        if isinstance(node, Mapping):
            names_dense_kernel = any(key in node.values for key in VERSION_KEYS)
            node, marks = self._take_vendor_keys(node)
        entry = read_entry(section, node, self._report, use_out_as_primary=out_as_primary)
        if marks:
            dense_marks = [marks[key] for key in VERSION_KEYS if key in marks]
            # A boolean names a dense kernel without limiting its versions.
            dense = any(dense_marks) if dense_marks else names_dense_kernel
            entry = replace(entry, dense=dense, sparse=marks.get("sparse", entry.sparse))
        if entry.dense or entry.sparse:
            self._files.entries.append(entry)
        elif section is not Section.SYMINT:
            self._files.left_out.add(entry.name)

    def _take_vendor_keys(self, node: Mapping) -> tuple[Mapping, dict[str, bool]]:
        """Returns the entry without them, and whether each version mark covers this torch."""
        kept, marks = {}, {}
        for key, value in node.values.items():
            if key in FOREIGN_ENTRY_KEYS:
                self._foreign_keys.add(key)
            elif key in VERSION_KEYS and values.is_boolean(value):
                self._foreign_keys.add(f"{key} (as a boolean)")
            elif key in (*VERSION_KEYS, "sparse") and not values.is_boolean(value):
                with self._report.collecting():
                    marks[key] = versions.includes(value, self._version(value))
            else:
                kept[key] = value
        return Mapping(node.location, kept, node.key_locations), marks
