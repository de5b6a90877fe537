"""Holds a simulated runtime's entry points against a toolkit's headers. It runs inside gdb, which reads the types.

    gdb -batch -x check_abi.py -ex 'check-abi SIMULATED DECLARED'

SIMULATED is the library. DECLARED is an object with a pointer `declared_SYMBOL` to each call, typed by the headers.
"""

import subprocess
from collections.abc import Iterator

import gdb

AGGREGATES = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)


def members(layout: gdb.Type, path: str = "", start: int = 0) -> dict[str, tuple[int, int]]:
    """Each named member, nested ones too, as path: (offset, size)."""
    found = {}
    for field in layout.fields():
        name = field.name or "anonymous"
        if name.startswith(("unused", "reserved")):
            continue
        offset, kind = start + field.bitpos // 8, field.type.strip_typedefs()
        if kind.code in AGGREGATES:
            found |= members(kind, f"{path}{name}.", offset)
        else:
            found[path + name] = (offset, kind.sizeof)
    return found


def describe(kind: gdb.Type) -> tuple:
    """What the ABI makes of a type: (class, size, details), where a pointer's details are its target's description."""
    read_only = kind == kind.const()
    kind = kind.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_PTR:
        return "pointer", kind.sizeof, describe(kind.target())
    if kind.code in (gdb.TYPE_CODE_VOID, gdb.TYPE_CODE_FUNC) or (kind.code in AGGREGATES and not kind.fields()):
        return "opaque", 0, None
    if kind.code in AGGREGATES:
        return "structure", kind.sizeof, (members(kind), read_only)
    return "float" if kind.code == gdb.TYPE_CODE_FLT else "integer", kind.sizeof, None


def differences(ours: tuple, theirs: tuple) -> Iterator[str]:
    (kind, size, details), (their_kind, their_size, their_details) = ours, theirs
    if kind != their_kind:
        # Our void pointer may stand for a pointer to anything, as it promises no layout.
        if kind != "opaque":
            yield f"is of class {kind}, not {their_kind}"
    elif kind == "pointer":
        yield from differences(details, their_details)
    elif kind == "structure":
        (named, _), (their_named, read_only) = details, their_details
        # It is safe to read only the start of a structure.
        if size > their_size or (size < their_size and not read_only):
            yield f"has {size} bytes, not {their_size}"
        for name in sorted(named.keys() & their_named.keys()):
            if named[name] != their_named[name]:
                yield f"has {name} at (offset, size) {named[name]}, not {their_named[name]}"
    elif size != their_size:
        yield f"has {size} bytes, not {their_size}"


def parameters(function: gdb.Type) -> list[tuple]:
    return [describe(field.type) for field in function.fields()]


def declared_calls() -> dict[str, gdb.Type]:
    listing = gdb.execute("info variables -q -n ^declared_", to_string=True)
    names = {word.strip("*();") for word in listing.replace(")(", " ").split() if "declared_" in word}
    return {name.removeprefix("declared_"): gdb.lookup_global_symbol(name).type.target() for name in names}


def exported_addresses(library: str) -> dict[str, int]:
    """By name, gdb would find a weak definition that the linker has passed over."""
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    return {name.split("@")[0]: int(address, 16) for address, _, name in map(str.split, listing.splitlines())}


def simulated_call(address: int) -> gdb.Type | None:
    """None for one that only names itself, and so takes any parameters."""
    block = gdb.block_for_pc(address)
    while not block.superblock.is_static:
        block = block.superblock
    function = block.function.type
    return None if function.target().name == "int" else function


class CheckAbi(gdb.Command):
    def invoke(self, argument: str, _from_tty: bool) -> None:
        simulated, declared = gdb.string_to_argv(argument)
        gdb.execute(f"file {declared}")
        wanted = {symbol: parameters(function) for symbol, function in declared_calls().items()}
        gdb.execute(f"file {simulated}")
        addresses = exported_addresses(simulated)
        faults, checked = [], 0
        for symbol, theirs in sorted(wanted.items()):
            function = simulated_call(addresses[symbol])
            if function is None:
                continue
            checked += 1
            ours = parameters(function)
            if len(ours) != len(theirs):
                faults.append(f"{symbol} has {len(ours)} parameters, not {len(theirs)}")
                continue
            for number, pair in enumerate(zip(ours, theirs, strict=True), 1):
                faults += [f"{symbol}: parameter {number} {fault}" for fault in differences(*pair)]
        if faults or not checked:
            raise gdb.GdbError("\n".join(faults) or f"{declared} declares no call that is simulated")
        print(f"{checked} simulated calls agree with the headers.")


CheckAbi("check-abi", gdb.COMMAND_USER)
