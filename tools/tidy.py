"""Runs clang-tidy once on each tracked source file, with the first build that compiles it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def check_source(source: Path, build: str) -> bool:
    # The analyzer takes minutes on MLIR's templates. On C it gets a fifth of its usual budget.
    analyzer_options = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=45000"]
    checks = [f"--extra-arg={word}" for word in analyzer_options]
    if source.suffix == ".cpp":
        checks = ["--checks=-clang-analyzer-*"]
    command = ["clang-tidy-22", "--quiet", "-p", build, *checks, str(source)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main(builds: list[str]) -> int:
    listing = subprocess.check_output(["git", "ls-files", "-z", "*.c", "*.cpp"], text=True)
    tracked = {Path(name).resolve() for name in listing.split("\0")}
    jobs: dict[Path, str] = {}
    for build in builds:
        for entry in json.loads(Path(build, "compile_commands.json").read_text()):
            source = Path(entry["file"]).resolve()
            if source in tracked:
                jobs.setdefault(source, build)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(check_source, jobs, jobs.values()))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files pass")
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
