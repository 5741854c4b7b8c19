"""Runs the commands of the README and the manual against a fresh, relocated installation.

usage: run_page.py BUILD [PAGE]...

docs/development.md says which blocks are run.
"""

import contextlib
import io
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STEP = re.compile(
    r"^```(?P<language>\w*) ?(?P<tag>[^\n]*)\n(?P<body>.*?)^```$"
    r"|^<!-- test: (?P<hidden>[^\n]*) -->$",
    re.MULTILINE | re.DOTALL,
)


def install_build(build, prefix):
    first = prefix.with_name("before moving")
    parts = [
        [build, "--prefix", first],
        [build, "--prefix", first / "python", "--component", "python"],
    ]
    if (build / "arm64").exists():
        parts.append([build / "arm64", "--prefix", first / "libexec/sennit/arm64"])
    for part in parts:
        subprocess.run(["cmake", "--install", *part], check=True, stdout=subprocess.DEVNULL)
    first.rename(prefix)
    libraries = next(prefix.glob("lib*/pkgconfig")).parent
    paths = [prefix / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    os.environ.update(
        PATH=os.pathsep.join(map(str, paths)),
        CMAKE_PREFIX_PATH=str(prefix),
        PKG_CONFIG_PATH=str(libraries / "pkgconfig"),
        LD_LIBRARY_PATH=str(libraries),
        PYTHONPATH=str(prefix / "python"),
    )
    sys.path.insert(0, os.environ["PYTHONPATH"])


def run_shell(commands):
    shell = ["bash", "-e", "-o", "pipefail", "-c", commands]
    result = subprocess.run(shell, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        raise AssertionError(f"status {result.returncode} from:\n{commands}\n{result.stdout}")
    return result.stdout


def run_python(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, names)
    return output.getvalue()


def run_step(step, names, output):
    """Returns what the last block printed."""
    language, tag, body, hidden = step.groups()
    if hidden:
        run_shell(hidden)
    elif tag == "output":
        missing = [line for line in body.splitlines() if line.strip() not in output]
        assert not missing, f"{missing} is not in:\n{output}"
    elif tag and tag != "manual":
        Path(tag).write_text(body)
    elif not tag and language in ("sh", "python"):
        return run_shell(body) if language == "sh" else run_python(body, names)
    return output


def run_page(page, build, directory):
    directory.mkdir()
    for name, target in dict(examples=ROOT / "examples", test=ROOT / "test", build=build).items():
        (directory / name).symlink_to(target)
    text, names, output = page.read_text(), {"__name__": "__main__"}, ""
    with contextlib.chdir(directory):
        for step in STEP.finditer(text):
            try:
                output = run_step(step, names, output)
            except Exception:
                line = text.count("\n", 0, step.start()) + 1
                print(f"{page}:{line}: {traceback.format_exc(limit=-1)}")
                return False
    return True


def find_broken_links(page):
    prose = STEP.sub("", page.read_text())
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", prose)
    return [target for target in targets if not (page.parent / target).exists()]


def main(build, *names):
    build = Path(build).resolve()
    pages = [Path(name).resolve() for name in names]
    pages = pages or sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
    failures = 0
    with tempfile.TemporaryDirectory() as directory:
        install_build(build, Path(directory, "prefix"))
        for page in pages:
            start = time.monotonic()
            passed = run_page(page, build, Path(directory, page.name))
            for target in find_broken_links(page):
                print(f"{page}: the link target {target} does not exist")
                passed = False
            print(f"{page.name}: {'ok' if passed else 'FAILED'} ({time.monotonic() - start:.1f} s)")
            failures += not passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
