"""The .fgraph container: a ZIP file with a JSON description and raw arrays.

It knows no model. `kinds.py` lists what turns each kind of model into plain fields and back.
"""

import json
import math
import os
import zipfile
import zlib
from typing import Any

import numpy as np

from ...errors import FGraphError, FormatError
from ..atomic import replacing
from .kinds import kind_named, kind_of
from .names import NAME_KINDS, tag_of
from .parts import read_shape

VERSION = 2
_DESCRIPTION = "fgraph.json"
_PLAIN = frozenset({str, int, type(None)})  # long lists are mostly these, so they are spared a call each
_TYPES = ("<f8", "<f4", "<i8", "<u2", "|u1")
# We store entries as they are, so only a file that was zipped again can be larger inside than outside.
_FREELY_UNZIPPED, _MOST_EXPANSION = 2**26, 50
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
_NONSENSE = (ValueError, TypeError, KeyError, IndexError, AttributeError, ArithmeticError)


def write_native(model: Any, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, bytes] = {}
    try:
        kind = kind_of(model)
        fields = {key: _as_json(value, arrays) for key, value in kind.fields(model).items()}
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
    version = 2 if _needs_version_2(fields) else 1  # so that older releases open all that they can
    description = json.dumps({"format": "fgraph", "version": version, "kind": kind.name, "model": fields})
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in {_DESCRIPTION: description.encode(), **arrays}.items():
            entry = zipfile.ZipInfo(name)  # with no date, so equal models give equal files
            entry.create_system = 3  # on Windows too
            archive.writestr(entry, data)


def _needs_version_2(value: Any) -> bool:
    """Version 2 adds the names of `NAME_KINDS`, and the column names of a model that reads vectors."""
    if type(value) is list:
        return any(_needs_version_2(item) for item in value if type(item) not in _PLAIN)
    if type(value) is not dict:
        return False
    return value.get("$") in NAME_KINDS or "column_names" in value or _needs_version_2(list(value.values()))


def _as_json(value: Any, arrays: dict[str, bytes]) -> Any:
    """Spell a value in JSON's terms. What JSON lacks becomes an object whose "$" says what it is."""
    value = value.item() if isinstance(value, (np.number, np.str_, np.bool_)) else value
    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [item if type(item) in _PLAIN else _as_json(item, arrays) for item in value]
    if kind is dict:
        return {key: _as_json(item, arrays) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        name, dtype = f"arrays/{len(arrays)}", value.dtype.newbyteorder("<").str
        dtype = dtype if dtype in _TYPES else "<f8" if value.dtype.kind == "f" else "<i8"
        arrays[name] = value.astype(dtype, copy=False).tobytes()
        return {"$": "array", "entry": name, "type": dtype, "shape": value.shape}
    if kind in (tuple, frozenset):
        items = _as_json(list(value), arrays)
        return {"$": kind.__name__, "value": items if kind is tuple else sorted(items, key=repr)}
    if kind in (float, bytes):
        return {"$": kind.__name__, "value": value.hex()}
    if (tag := tag_of(value)) in NAME_KINDS:
        return {"$": tag, "value": _as_json(NAME_KINDS[tag].parts(value), arrays)}
    raise FormatError(
        f"it cannot hold {value!r:.60}, a {kind.__name__}; "
        "a name may be a string, a number, a bool, bytes, a date or time, an interval, or a tuple or frozenset of those"
    )


def read_native(path: str | os.PathLike[str]) -> Any:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive, np.errstate(all="ignore"):
                return _read_archive(archive, os.fstat(file.fileno()).st_size)
        except FormatError as error:
            cause = str(error)
        except FGraphError as error:
            cause = f"the model in it is invalid: {error}"
        except _DAMAGE as error:
            cause = f"it is damaged, or is not a .fgraph file ({error})"
        except _NONSENSE as error:
            cause = f"it is damaged: {f'it lacks {error}' if isinstance(error, KeyError) else error}"
    raise FormatError(f"{path}: {cause}")


def _read_archive(archive: zipfile.ZipFile, size: int) -> Any:
    if sum(entry.file_size for entry in archive.infolist()) > max(_FREELY_UNZIPPED, _MOST_EXPANSION * size):
        raise FormatError(f"it would unzip to more than {_MOST_EXPANSION} times its size")
    if _DESCRIPTION not in archive.namelist():
        raise FormatError(f"it is not a .fgraph file: it has no entry {_DESCRIPTION}")
    description = json.loads(_entry(archive, _DESCRIPTION))
    if description["format"] != "fgraph" or type(version := description["version"]) is not int or version < 1:
        raise FormatError("it is not a .fgraph file: its format or its version is not one of ours")
    if version > VERSION:
        raise FormatError(f"it has format version {version}, and this fgraph reads up to {VERSION}; upgrade fgraph")
    return kind_named(description["kind"]).model(_from_json(description["model"], archive, set()))


def _entry(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FormatError(f"it is damaged: its entry {name} is neither stored nor deflated")
    with archive.open(entry) as file:
        # Never more than it declares, and to its end, where the CRC is checked.
        return file.read(entry.file_size + 1)


def _from_json(value: Any, archive: zipfile.ZipFile, used: set[str]) -> Any:
    if type(value) is list:
        return [item if type(item) in _PLAIN else _from_json(item, archive, used) for item in value]
    if type(value) is not dict:
        return value
    match value.get("$"):
        case None:
            return {key: _from_json(item, archive, used) for key, item in value.items()}
        case "array" if value["type"] in _TYPES and value["entry"] not in used:
            used.add(value["entry"])
            stored = np.frombuffer(_entry(archive, value["entry"]), value["type"]).reshape(read_shape(value["shape"]))
            return stored.astype(stored.dtype.newbyteorder("="))
        case "tuple":
            return tuple(_from_json(value["value"], archive, used))
        case "frozenset":
            return frozenset(_from_json(value["value"], archive, used))
        case "float":
            return float.fromhex(value["value"])
        case "bytes":
            return bytes.fromhex(value["value"])
        case tag if tag in NAME_KINDS:
            return NAME_KINDS[tag].make(*_from_json(value["value"], archive, used))
    raise FormatError(f"it is damaged: it has the value {value!r:.80}")
