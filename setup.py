"""Builds the compiled core. Every compiler flag is here.

IMBTREE_SANITIZE=1 adds AddressSanitizer, UBSan and bounds checks. IMBTREE_FLAGS holds more flags,
which take precedence over the ones for speed.
"""

import os
import shlex
import subprocess
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SANITIZE = os.environ.get("IMBTREE_SANITIZE") == "1"
EXTRA_FLAGS = shlex.split(os.environ.get("IMBTREE_FLAGS", ""))
JOBS = os.cpu_count() or 1


def is_clang(command):
    """Ask the compiler, since `c++`, and `g++` on macOS, may be either."""
    query = [*command, "-x", "c++", "-dM", "-E", os.devnull]
    return b"__clang__" in subprocess.check_output(query)


def choose_flags(compiler):
    """Return the flags for compiling and for linking.

    Fused multiply-adds are off, as they would make the tree depend on the processor.
    """
    if compiler.compiler_type == "msvc":
        # /fp:precise stopped fusing in Visual Studio 2022. Without the macro, std::mutex crashes
        # if another package has loaded an older C++ runtime.
        return ["/std:c++17", "/D_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR", "/fp:precise"], []
    # Ignoring floating-point traps changes no value, and lets loops with comparisons vectorise.
    flags = ["-std=c++17", "-ffp-contract=off", "-fno-trapping-math"]
    if SANITIZE:
        checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
        return [*flags, "-O1", "-g1", "-D_GLIBCXX_ASSERTIONS", *checks], checks
    # Unrolling speeds up the counting loops by a tenth or more.
    flags += ["-O3", "-g0", "-funroll-loops"]
    if not is_clang(compiler.compiler_so_cxx):
        # GCC would unroll a loop over eight lanes before it could make it one vector operation.
        flags += ["--param=max-completely-peel-times=4", "-fno-loop-unroll-and-jam"]
    return flags, []


class BuildCore(build_ext):
    def build_extensions(self):
        compile_flags, link_flags = choose_flags(self.compiler)
        for extension in self.extensions:
            extension.extra_compile_args = compile_flags + EXTRA_FLAGS
            extension.extra_link_args = link_flags + EXTRA_FLAGS
        super().build_extensions()


extensions = [
    Extension(".".join(source.with_suffix("").parts), [source.as_posix()], language="c++")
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
                "freethreading_compatible": True,
            },
        ),
        cmdclass={"build_ext": BuildCore},
        options={"build_ext": {"parallel": JOBS}},
    )
