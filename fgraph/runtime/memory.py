"""How much memory an algorithm may use."""

import re
from numbers import Real
from pathlib import Path

from ..errors import OptionError, TooLargeError

SAFE_SHARE = 0.5
_ALWAYS_FITS = 2**28
_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The limit and the usage, in version 2 and version 1 of Linux control groups.
_CGROUP_FILES = [("", "memory.max", "memory.current"), ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes")]


def read_memory_limit(limit: float | str) -> float:
    """Return a limit in bytes, given as a number or as text such as "8 GB" or "512MiB"."""
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*([kmgt]?)(i?)b?\s*", limit.lower()) if isinstance(limit, str) else None
    if match:
        limit = float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
    if not (isinstance(limit, Real) and limit > 0):
        raise OptionError(f"memory_limit must be a positive number of bytes, or text such as '8 GB', not {limit!r}")
    return float(limit)


def check_memory(needed: float, what: str, advice: str = "") -> None:
    """Raise, before anything is allocated, if `what` needs more bytes than can be spared."""
    if needed > _ALWAYS_FITS and needed > (limit := default_memory_limit()):
        raise TooLargeError(
            f"{what} would need about {byte_size(needed)} of memory, and {byte_size(limit)} can be spared"
            + (f"; {advice}" if advice else "")
        )


def default_memory_limit() -> float:
    """Return a safe share of what is free, within any container limit or limit on address space."""
    import psutil

    free = [psutil.virtual_memory().available, *_container_room()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        free += [limit - process.memory_info().vms] if limit > 0 else []
    return SAFE_SHARE * min(free)


def _container_room() -> list[int]:
    """Return the room left in this process's control group, and in each group above it."""
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    groups = {Path(line.split(":", 2)[2].lstrip("/")) for line in lines} | {Path()}
    room = []
    for group in groups.union(*(group.parents for group in groups)):
        for controller, limit_file, usage_file in _CGROUP_FILES:
            folder = _CGROUPS / controller / group
            try:
                limit, usage = int((folder / limit_file).read_text()), int((folder / usage_file).read_text())
                cached = re.findall(r"inactive_file (\d+)", (folder / "memory.stat").read_text())
            except (OSError, ValueError):  # no such group, or its limit is "max"
                continue
            room.append(limit - usage + max(map(int, cached), default=0))  # idle file cache gives way
    return room


def byte_size(size: float) -> str:
    """Return a number of bytes in binary units."""
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} EiB"
