"""Builds the compiled core. IMBTREE_SANITIZE=1 adds AddressSanitizer, UBSan and bounds checks."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SANITIZE = os.environ.get("IMBTREE_SANITIZE") == "1"
JOBS = os.cpu_count() or 1

# Fused multiply-adds would make the arithmetic, and so the tree, depend on the processor.
# Ignoring floating-point traps changes no value, and lets loops with comparisons vectorise.
compile_args = ["-std=c++17", "-ffp-contract=off", "-fno-trapping-math"]
link_args = []
if SANITIZE:
    link_args = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    compile_args += ["-O1", "-g1", "-D_GLIBCXX_ASSERTIONS", *link_args]
else:
    # Unrolling speeds up the counting loops by a tenth or more.
    compile_args += ["-O3", "-g0", "-funroll-loops"]
if sys.platform == "linux" and "clang" not in os.environ.get("CC", sysconfig.get_config_var("CC")):
    # GCC would unroll a loop over eight lanes before it could turn it into one vector operation.
    compile_args += ["--param=max-completely-peel-times=4", "-fno-loop-unroll-and-jam"]

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        language="c++",
        extra_compile_args=compile_args,
        extra_link_args=link_args,
    )
    for source in sorted(Path("imbtree").rglob("*.pyx"))
]

if __name__ == "__main__":  # cythonize's worker processes may import this file
    setup(
        ext_modules=cythonize(
            extensions,
            nthreads=JOBS,
            build_dir="build/sanitized" if SANITIZE else "build/cython",
            compiler_directives={
                "language_level": 3,
                "boundscheck": SANITIZE,
                "initializedcheck": SANITIZE,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
            },
        ),
        options={"build_ext": {"parallel": JOBS}},
    )
