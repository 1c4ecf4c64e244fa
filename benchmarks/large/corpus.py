"""The large programs. Each workload takes 0.5 to 1 s, and starts in the built tree."""

from benchmarks.corpus import SCRIPTS
from benchmarks.program import Program, Suite, Workload

MAKE = "make -j$(nproc)"

# The language, the built-in types, and the modules with C code that the workloads use.
CPYTHON_TESTS = """
    array binascii bisect bool builtin bytes class collections compile complex contextlib coroutines csv
    dataclasses decimal deque descr dict enum float format fstring functools gc generators grammar hash heapq
    int iter itertools json list long marshal math memoryview operator ordered_dict patma pickle random range re
    set slice sort statistics string struct syntax tuple types unicode unicodedata weakref with xml_etree_c
"""
_CPYTHON_MODULE = "cc -shared -fPIC -DNDEBUG -I. -IInclude -IInclude/internal"

# PostgreSQL refuses to run as root. In a user namespace of its own, root is `nobody` and still owns its files.
_UNPRIVILEGED = """#!/bin/sh
[ "$(id -u)" != 0 ] || exec unshare --map-user=65534 --map-group=65534 "$@"
exec "$@"
"""
_STAGED = "stage/usr/local/pgsql"

LARGE = (
    Program(
        "cpython",
        "python3.11",
        patched=False,  # Debian's patches would need a new `configure`.
        # As in Debian's own build, the standard modules are part of the program. These need no other library.
        prepare=r"sed -n '/^#_asyncio /,/^#termios /s/^#\([a-z_]\)/\1/p' Modules/Setup"
        " | grep -v ossaudiodev > Modules/Setup.local",
        configure="./configure",
        make=f"{MAKE} python pybuilddir.txt",
        binary="python",
        # The tests' own C modules stay outside the program, and call it through its exports.
        suite=Suite(
            f"{_CPYTHON_MODULE} Modules/_testcapimodule.c -o Lib/_testcapi.so"
            f" && {_CPYTHON_MODULE} Modules/_testinternalcapi.c -o Lib/_testinternalcapi.so"
            " && ./python -m test -j$(nproc) " + " ".join(f"test_{name}" for name in CPYTHON_TESTS.split())
        ),
        workloads=(
            Workload(
                "scripts",
                "PYTHONHOME=. PYTHONPATH=Lib PYTHONHASHSEED=0 {bin} -S -B {input}",
                train=(SCRIPTS / "train.py",),
                timed=(SCRIPTS / "timed.py",),
            ),
        ),
    ),
    Program(
        "postgres",
        "postgresql-15",
        patched=False,  # Debian's patches move the installed files.
        prepare=f"cat > unprivileged <<'END'\n{_UNPRIVILEGED}END\nchmod +x unprivileged",
        configure="./configure --without-readline --without-zlib",
        make=f"make -C src/backend generated-headers && {MAKE} -C src/backend"
        " && for part in backend backend/snowball timezone pl/plpgsql interfaces/libpq bin/initdb;"
        f' do {MAKE} -C src/$part install DESTDIR="$PWD/stage" || exit; done'
        f" && rm -rf data && LD_LIBRARY_PATH={_STAGED}/lib ./unprivileged {_STAGED}/bin/initdb"
        " --no-sync --no-locale -E UTF8 -U bench --wal-segsize=1 data",
        binary="src/backend/postgres",
        suite=Suite(f"./unprivileged {MAKE} check"),
        workloads=(
            # The server finds its shared files by argv[0]. In single-user mode it listens nowhere.
            Workload(
                "queries",
                "cp -a data {out}"
                f""" && ./unprivileged bash -c 'exec -a {_STAGED}/bin/postgres "$@"' -"""
                " {bin} --single -F -c exit_on_error=on -c work_mem=64MB -D {out}/data postgres < {input}"
                " && rm -r {out}/data",
                train=(SCRIPTS / "postgres_train.sql",),
                timed=(SCRIPTS / "postgres_timed.sql",),
            ),
        ),
    ),
    Program(
        "cppcheck",
        "cppcheck",
        make=f'{MAKE} cppcheck MATCHCOMPILER=yes FILESDIR=. CXXFLAGS="-O2 -DNDEBUG"',
        binary="cppcheck",
        suite=Suite("bash test/cfg/runtests.sh"),
        workloads=(
            Workload(
                "analysis",
                "{bin} -q --enable=all --inconclusive --language=c++ --max-configs=1 {input} 2>&1",
                train=("lib/mathlib.cpp", "lib/suppressions.cpp", "lib/ctu.cpp"),
                timed=(
                    "externals/tinyxml2/tinyxml2.cpp",
                    "externals/picojson/picojson.h",
                    "test/cfg/std.cpp",
                    "test/cfg/posix.c",
                ),
            ),
        ),
    ),
)
