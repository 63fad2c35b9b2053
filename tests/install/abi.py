"""usage: abi.py check|record INCLUDE [COMPILER-FLAG]...

abi.txt has a line for each function, field, size and constant that a compiled program relies on.
`check` fails if a line no longer holds, or if the headers have something that is not recorded.
`record` adds those lines, and never takes one away.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RECORD = Path(__file__).with_name("abi.txt")


def output(command, text=None):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def fields_of(struct):
    """The members of an unnamed union count as the struct's own."""
    for member in struct.get("inner", []):
        if member["kind"] == "FieldDecl" and "name" in member:
            yield member["name"], member["type"]["qualType"]
        elif member["kind"] == "RecordDecl":
            yield from fields_of(member)


def facts_of(node):
    """Pairs of a line and a C expression whose value ends it, or None."""
    name = node.get("name", "")
    if node["kind"] == "EnumDecl":
        for constant in node["inner"]:
            if re.fullmatch(r"SHEAF_\w*[^_]", constant.get("name", "")):
                yield f"constant {constant['name']} =", constant["name"]
    if not name.startswith("sheaf_"):
        return
    if node["kind"] == "FunctionDecl" and node.get("storageClass") != "static":
        yield f"function {name}: {node['type']['qualType']}", None
    elif node["kind"] == "TypedefDecl" and node["type"]["qualType"].endswith(")"):
        yield f"callback {name}: {node['type']['qualType']}", None
    elif node["kind"] == "RecordDecl" and node.get("completeDefinition"):
        fields, struct = dict(fields_of(node)), f"{node['tagUsed']} {name}"
        for field, kind in fields.items():
            if field != "reserved":
                yield f"field {name}.{field}: {kind} at", f"offsetof({struct}, {field})"
        if next(iter(fields)) != "size":
            yield f"size {name} =", f"sizeof({struct})"
            return
        # This one may grow. Padding at its end would become a field that old programs never set.
        last = list(fields)[-1]
        end = f"offsetof({struct}, {last}) + sizeof((({struct} *)0)->{last})"
        yield f"padding {name} =", f"sizeof({struct}) - ({end})"


def current_lines(include, flags):
    headers = sorted(path.name for path in Path(include, "sheaf").glob("*.h"))
    source = "".join(f"#include <sheaf/{name}>\n" for name in headers)
    clang = ["clang", "-std=c11", f"-I{include}", *flags, "-x", "c", "-"]
    tree = json.loads(output([*clang, "-fsyntax-only", "-Xclang", "-ast-dump=json"], source))
    facts = [fact for node in tree["inner"] for fact in facts_of(node)]
    calls = [
        f'printf("{line} %lld\\n", (long long)({value}));' if value else f'puts("{line}");'
        for line, value in facts
    ]
    with tempfile.TemporaryDirectory() as folder:
        main = "#include <stddef.h>\n#include <stdio.h>\nint main(void) {" + "\n".join(calls) + "}"
        output([*clang, "-o", f"{folder}/facts"], source + main)
        return set(output([f"{folder}/facts"]).splitlines())


def main(action, include, *flags):
    if not shutil.which("clang"):
        print("skipped: needs Clang")
        return 77
    current, recorded = current_lines(include, flags), set(RECORD.read_text().splitlines())
    faults = [f"removed or changed: {line}" for line in recorded - current]
    faults += [f"ends in padding: {line}" for line in current if re.match(r"padding.* [1-9]", line)]
    if action == "record" and not faults:
        RECORD.write_text("".join(f"{line}\n" for line in sorted(current)))
    elif action != "record":
        faults += [f"new, so build the target record_abi: {line}" for line in current - recorded]
    print("\n".join(sorted(faults)) or f"{len(current)} facts hold")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
