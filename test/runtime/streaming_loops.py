"""Checks the compiled SME2 kernels: streaming_loops.py OBJDUMP FILE..."""

import re
import subprocess
import sys

MULTIPLY = re.compile(r"(\w+mopa|fmla|bfdot)\s+za")
BRANCH = re.compile(r"(?:b|b\.\w+|cbn?z|tbn?z)\s.*?0x([0-9a-f]+) <")
SVE = re.compile(r"\b[zp]\d+\b|^((cnt|inc|dec)[bhwd]|rdvl|add[vp]l)\b")
CALLED_WHILE_STREAMING = {"store_scaled_half"}
FORBIDDEN_IN_LOOPS = {
    "a mode switch or a call": r"^(smstart|smstop|msr|bl|blr)\b",
    "a store by the core": r"^st(?!1\w\s+{\s*z)",
    "a reload from the stack": r"\[(sp|x29)\b",
    "a copy of a vector": r"^(mov|movprfx|orr)\s+z\d+[^,]*, z\d",
}


def disassemble_functions(objdump, files):
    """Yields each function's name and its (address, instruction) pairs."""
    options = ["--disassemble", "--no-show-raw-insn", "--show-all-symbols", "--mattr=+all"]
    text = subprocess.check_output([objdump, *options, *files], text=True)
    # Mach-O has labels of its own, and starts each name with an underscore.
    text = re.sub(r"^[0-9a-f]+ <(ltmp\d+|\$.*)>:$", "", text, flags=re.M)
    parts = re.split(r"^[0-9a-f]+ <_?(.*)>:$", text, flags=re.M)
    for name, body in zip(parts[1::2], parts[2::2], strict=True):
        lines = re.findall(r"^ +([0-9a-f]+):\s+(.*)$", body, re.M)
        yield name, [(int(address, 16), text) for address, text in lines]


def find_inner_loops(code):
    """Yields the instructions of each loop that has no branch but its last."""
    previous_branch = -1
    for address, text in code:
        if branch := BRANCH.match(text):
            target = int(branch[1], 16)
            if previous_branch < target <= address:
                yield [line for offset, line in code if target <= offset <= address]
            previous_branch = address


def find_violations(name, code):
    instructions = [text for _, text in code]
    entries = sum(bool(re.match(r"smstart\s+sm", text)) for text in instructions)
    if entries != (0 if name in CALLED_WHILE_STREAMING else 1):
        yield f"enters streaming mode {entries} times"
    doubles = [re.match(r"(?:\w+mop[as]|fml[as]|fadd|fsub)\s+za(\d*)\.d", x) for x in instructions]
    tiles = {match[1] for match in doubles if match}
    if len(tiles) != (8 if "_f64" in name else 0):
        yield f"uses {len(tiles)} tiles of doubles, which need F64F64 or I16I64"
    loops = [loop for loop in find_inner_loops(code) if any(map(MULTIPLY.match, loop))]
    in_loops = sum(bool(MULTIPLY.match(text)) for loop in loops for text in loop)
    if in_loops != sum(bool(MULTIPLY.match(text)) for text in instructions):
        yield "multiplies outside its inner loops, or one of them has a branch"
    for loop in loops:
        for violation, pattern in FORBIDDEN_IN_LOOPS.items():
            yield from (f"has {violation} in a loop: {x}" for x in loop if re.search(pattern, x))


def find_sve_before_streaming(code):
    """An M4 traps on such an instruction."""
    instructions = [text for _, text in code]
    entries = [i for i, text in enumerate(instructions) if re.match(r"smstart\s+sm", text)]
    return filter(SVE.search, instructions[: min(entries, default=0)])


def main(objdump, *files):
    functions = list(disassemble_functions(objdump, files))
    kernels = {
        name: code for name, code in functions if any(MULTIPLY.match(text) for _, text in code)
    }
    errors = [
        f"{name} {violation}"
        for name, code in kernels.items()
        for violation in find_violations(name, code)
    ]
    for name, code in functions:
        errors += [f"{name} uses SVE too early: {text}" for text in find_sve_before_streaming(code)]
    expected = {
        "sennit_sme2_multiply_rhs_block",
        "multiply_micropanels",
        "multiply_dense_f64",
    } | CALLED_WHILE_STREAMING
    missing = expected - kernels.keys()
    errors += [f"{name} is not in the library" for name in missing]
    print("\n".join(errors) or f"clean: {', '.join(kernels)}")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
