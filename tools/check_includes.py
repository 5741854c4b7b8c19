"""Fails on an #include against the order of the layers, and on any cycle of includes."""

import argparse
import graphlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A directory includes only itself and earlier layers. Those joined by "|" exclude each other.
LAYERS = {
    "runtime": "core cpu thread format kernels pack gemm moe|blas program io models",
    "lib": "Analysis ABI Conversion Frontend Transforms TransformOps Target Models Pipelines CAPI",
}
SOURCE_DIRECTORIES = (
    "bench",
    "dialect",
    "examples",
    "include",
    "lib",
    "python",
    "runtime",
    "tools",
)

IncludeGraph = dict[Path, list[Path]]


def read_include_graph(root: Path) -> IncludeGraph:
    """Maps each source to the project's files that it includes. Paths are relative to `root`."""
    sources = {
        path.relative_to(root)
        for directory in SOURCE_DIRECTORIES
        for path in (root / directory).rglob("*")
        if path.suffix in (".c", ".cpp", ".h")
    }
    graph: IncludeGraph = {}
    for source in sorted(sources):
        search_path = [*source.parents, Path("include"), *map(Path, LAYERS)]
        text = (root / source).read_text(encoding="utf-8")
        graph[source] = []
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
            candidates = (Path(os.path.normpath(directory / name)) for directory in search_path)
            graph[source] += itertools.islice(filter(sources.__contains__, candidates), 1)
    return graph


def get_layer_index(path: Path) -> int | None:
    layers = LAYERS[path.parts[0]].split()
    return next((i for i, names in enumerate(layers) if path.parts[1] in names.split("|")), None)


def is_allowed(source: Path, header: Path) -> bool:
    if source.parts[0] == "include":
        return header.parts[0] == "include"
    if source.parts[0] not in LAYERS or header.parts[0] == "include":
        return True
    if source.parts[0] != header.parts[0]:
        return False
    source_index, header_index = get_layer_index(source), get_layer_index(header)
    if source_index is None or header_index is None:
        return True  # find_errors reports the file itself.
    return header_index < source_index or source.parts[1] == header.parts[1]


def find_errors(graph: IncludeGraph) -> Iterator[str]:
    for source, headers in graph.items():
        if source.parts[0] in LAYERS and get_layer_index(source) is None:
            yield f"{source}: its directory is missing from LAYERS in tools/check_includes.py"
        for header in headers:
            if not is_allowed(source, header):
                yield f"{source}: includes {header}, which is not in an earlier layer"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "include cycle: " + " -> ".join(map(str, reversed(error.args[1])))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).resolve().parents[1])
    root = parser.parse_args().root
    graph = read_include_graph(root)
    errors = list(find_errors(graph)) if graph else [f"{root} has no source files"]
    print(*errors, f"{len(graph)} files, {len(errors)} errors", sep="\n")
    return bool(errors)


if __name__ == "__main__":
    sys.exit(main())
