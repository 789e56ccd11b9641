"""What the formats of bundles and recordings can hold, and which of it a file uses.

Both are read from the formats' definitions, so an addition to one counts without being listed.
"""

import json
import re
import struct
import subprocess
from functools import cache

from tests.conftest import ROOT

HEADERS = (
    "core/bundle/contents.h",
    "core/bundle/format.h",
    "core/program/operators.h",
    "core/program/tensor.h",
    "core/recorder/format.h",
    "core/text/format.h",
)
SCHEMA = "core/bundle/bundle.fbs"

# The schema has an enumerator as a plain byte. Each `result` is a DType.
ENUMERATION_OF_FIELD = {
    "Buffer.kind": "BufferKind",
    "Buffer.type": "DType",
    "Draw.distribution": "Distribution",
    "Epilogue.first": "Activation",
    "Epilogue.last": "Activation",
    "GuidanceInputs.default_schedule": "GuidanceSchedule",
    "Input.format": "PixelFormat",
    "Input.kind": "InputKind",
    "Instruction.opcode": "Opcode",
    "Joint.kind": "JointKind",
    "Norm.kind": "NormKind",
    "Pool.kind": "PoolKind",
    "Reduce.kind": "ReduceKind",
    "Schedule.playback": "Playback",
    "ScheduleEntry.trigger": "Trigger",
    "TestCall.kind": "CallKind",
}


@cache
def source(*paths):
    return re.sub(r"//.*", "", "".join((ROOT / path).read_text() for path in paths))


def numbered(body, known=None):
    """The names of an enumeration by their values. A last one that counts them is left out."""
    names, value = {}, 0
    for name, given in re.findall(r"(\w+)(?:\s*=\s*([\w:]+))?", body):
        value = int((known or {}).get(given, given)) if given else value
        if not name.endswith("Count"):
            names[value] = name
        value += 1
    return names


@cache
def enumerations():
    """With the operands of each operator, and the bits of the two sets of flags."""
    headers = source(*HEADERS)
    found = re.findall(r"^enum (?:class )?(\w+) :[^{]*{([^}]*)}", headers, re.MULTILINE)
    named = {name: numbered(body) for name, body in found}
    slots = dict(re.findall(r"struct (\w+) {\s*enum Slot {([^}]*)}", headers))
    known = {"Epilogue::kSlotCount": max(numbered(slots["Epilogue"])) + 1}
    named |= {f"{name}::Slot": numbered(body, known) for name, body in slots.items()}

    # Each set declares its bits from the lowest up.
    features = re.findall(r"uint64_t (k\w+Feature) =", headers)
    flags = re.findall(r"(k\w+) =", re.search(r"kPadLeft.*?kKnownFlags", headers, re.DOTALL)[0])
    for name, bits in {"required_features": features, "Settings::flags": flags}.items():
        named[name] = {1 << place: bit for place, bit in enumerate(bits)}
    return named


@cache
def tables():
    """For each table or struct of the schema, the type and the default of each field."""
    found = re.findall(r"(?:table|struct) (\w+) {([^}]*)}", source(SCHEMA))
    field = r"(\w+): \[?(\w+)\]?(?: = ([\d.-]+))?"
    return {
        name: {each: (kind, float(default or 0)) for each, kind, default in re.findall(field, body)}
        for name, body in found
    }


def all_features():
    features = {f"{name}::{each}" for name, of in enumerations().items() for each in of.values()}
    features |= {f"{name}.{field}" for name, fields in tables().items() for field in fields}
    # An enumerator stands for the field that holds it.
    return features - ENUMERATION_OF_FIELD.keys() | tables().keys()


def enumerator(enumeration, value):
    return f"{enumeration}::{enumerations()[enumeration].get(value)}"


def flags_in(enumeration, word):
    return {enumerator(enumeration, bit) for bit in enumerations()[enumeration] if word & bit}


def features_of_table(name, content):
    """A field is used if it has another value than its default."""
    yield name
    for field, (kind, default) in tables()[name].items():
        value = content.get(field, default)
        if enumeration := ENUMERATION_OF_FIELD.get(f"{name}.{field}"):
            yield enumerator(enumeration, value)
        elif value not in (default, [], ""):
            yield f"{name}.{field}"
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, dict):
                yield from features_of_table(content.get(f"{field}_type", kind), part)
    if name == "Random":
        yield enumerator("Distribution", content.get("distribution", 0))
    if name == "Step":
        owners = [content["op_type"], *(["Epilogue"] if "epilogue" in content["op"] else [])]
        for slots in enumerations().keys() & {f"{owner}::Slot" for owner in owners}:
            views = enumerate(content["inputs"])
            yield from (enumerator(slots, slot) for slot, view in views if "buffer" in view)


def features_of_text(section):
    words = memoryview(section).cast("I")
    extents = zip(words[2 : 2 + 2 * words[1] : 2], words[3::2], strict=False)
    held = {enumerator("Table", n): words[at : at + size] for n, (at, size) in enumerate(extents)}
    yield from (name for name, table in held.items() if len(table))
    yield from flags_in("Settings::flags", held["Table::kSettings"][0])
    yield from (enumerator("Splitter", each) for each in held["Table::kSplitters"])
    rewrites = held.get("Table::kTaskRewrites", [])
    yield from (enumerator("RewritePlace", each) for each in rewrites[::6])


def features_of_bundle(path, flatc, scratch):
    def decoded(root, section):
        (scratch / "section.bin").write_bytes(section)
        options = [
            "--json",
            "--strict-json",
            "--raw-binary",
            "--root-type",
            f"actuon.stored.{root}",
        ]
        subprocess.run(
            [flatc, *options, ROOT / SCHEMA, "--", "section.bin"], cwd=scratch, check=True
        )
        # An unknown limit of a joint is a NaN, which flatc spells in its own way.
        text = re.sub(r": -?(nan|inf)\b", ": NaN", (scratch / "section.json").read_text())
        return features_of_table(root, json.loads(text))

    content = path.read_bytes()
    count, _, required = struct.unpack_from("<IQQ", content, 12)
    features = flags_in("required_features", required)
    for kind, _, offset, size, _ in struct.iter_unpack("<IIQQQ", content[40 : 40 + 32 * count]):
        name, section = enumerator("SectionKind", kind), content[offset : offset + size]
        features.add(name)
        if name == "SectionKind::Program":
            features.update(decoded("ProgramSection", section))
        elif name == "SectionKind::TestCases":
            features.update(decoded("TestSection", section))
        elif name == "SectionKind::Text":
            features.update(features_of_text(section))
    return features


def features_of_recording(path):
    content = path.read_bytes()
    description, size, _, position, end = struct.unpack_from("<IQQQQ", content, 12)
    ring, features = 2 * content[64 + description :][:size], set()
    while position < end:
        _, kind, payload = struct.unpack_from("<QQQ", ring, position % size)
        features.add(enumerator("RecordKind", kind))
        position += 24 + payload + -payload % 8
    return features
