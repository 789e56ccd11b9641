"""Today's actuon.h keeps all that each released one declared, in the same place."""

import re
import subprocess
from pathlib import Path

import pytest

RELEASED = Path(__file__).with_name("released")


def constants_of(header):
    """As C expressions: the place and size of each member, and each enumerator and number."""
    for body, name in re.findall(r"typedef struct \w+ {([^}]*)} (\w+);", header):
        for declaration in body.split(";")[:-1]:
            member = re.search(r"(\w+)(\)\(.*|\[.*)?$", declaration, re.DOTALL)
            yield f"offsetof({name}, {member[1]})"
            yield f"sizeof((({name}*)0)->{member[1]})"
    yield from re.findall(r"(ACTUON_\w+) = ", header)
    yield from re.findall(r"#define (ACTUON_\w+) (?:\d+|\w+_MAX)\n", header)


def declarations_of(folder):
    return re.sub(r"/\*.*?\*/", "", (folder / "actuon.h").read_text(), flags=re.DOTALL)


def layout(released, compiled_against, scratch):
    header = declarations_of(released)
    # C refuses a function that is declared again with other types.
    functions = re.findall(r"^ACTUON_API [^;]*;", header, re.MULTILINE)
    prints = [f'printf("{each} = %zu\\n", (size_t)({each}));' for each in constants_of(header)]
    assert len(functions) > 20 and len(prints) > 150
    lines = ["#include <stdio.h>", "#include <actuon.h>", *functions, "int main() {", *prints, "}"]
    (scratch / "layout.c").write_text("\n".join(lines))
    subprocess.run(["cc", "-I", compiled_against, "layout.c"], cwd=scratch, check=True)
    return subprocess.check_output([scratch / "a.out"], text=True).splitlines()


@pytest.mark.parametrize(
    "folder", [header.parent for header in sorted(RELEASED.rglob("actuon.h"))], ids=lambda f: f.name
)
def test_no_member_constant_or_function_has_changed(repository, tmp_path, folder):
    assert layout(folder, repository / "core/include", tmp_path) == layout(folder, folder, tmp_path)
