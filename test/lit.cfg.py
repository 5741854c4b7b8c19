# Configures lit: RUN lines find this build's programs and LLVM's on their PATH.
# ruff: noqa: F821
# mypy: ignore-errors
import os
import sys

import lit.formats

config.name = "Sennit"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "runtime"]
config.test_source_root = os.path.join(config.source_dir, "test")
config.test_exec_root = os.path.join(config.build_dir, "test")
config.available_features.add(sys.platform)
if "-fsanitize" in config.c_flags:
    config.available_features.add("sanitizers")

config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.build_dir, "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
config.environment.update({k: v for k, v in os.environ.items() if k.startswith("SENNIT_")})

config.substitutions.append(("%{source}", config.source_dir))
config.substitutions.append(("%{build}", config.build_dir))
