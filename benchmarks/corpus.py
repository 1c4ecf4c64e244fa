"""The programs. Training runs take about 0.3 s and timed runs about 0.5 s, always on another input."""

from pathlib import Path

from benchmarks.generators import formula, lexicon, music, picture, points, records, speech, text
from benchmarks.program import Encoded, Generated, Program, Suite, Workload

SCRIPTS = Path(__file__).parent / "scripts"
MB = 1_000_000

JPEG_CONFIGURATION = """
#define JPEG_LIB_VERSION 62
#define BITS_IN_JSAMPLE 8
#define MEM_SRCDST_SUPPORTED 1
#define PPM_SUPPORTED
#define PACKAGE_NAME "libjpeg-turbo"
#define VERSION ""
#define BUILD ""
#define INLINE __inline__ __attribute__((always_inline))
#define THREAD_LOCAL __thread
#define FALLTHROUGH __attribute__((fallthrough));
#define SIZEOF_SIZE_T 8
#define HAVE_BUILTIN_CTZL
"""

PROGRAMS = (
    Program(
        "bzip2",
        "bzip2",
        patched=False,  # Debian's Makefile would leave all the work to a shared library.
        make="make bzip2",
        binary="bzip2",
        suite=Suite("make check"),
        sources="blocksort.c huffman.c crctable.c randtable.c compress.c decompress.c bzlib.c bzip2.c",
        workloads=(
            Workload(
                "compress",
                "{bin} -c < {input}",
                train=(Generated(text, 1, 6 * MB),),
                timed=(Generated(text, 2, 10 * MB),),
            ),
            Workload(
                "decompress",
                "{bin} -dc < {input}",
                train=(Encoded("{bin} -c < {input}", Generated(text, 1, 18 * MB)),),
                timed=(Encoded("{bin} -c < {input}", Generated(text, 2, 30 * MB)),),
            ),
        ),
    ),
    Program(
        "zlib",
        "zlib",
        sources="adler32.c crc32.c deflate.c inf*.c trees.c zutil.c gz*.c test/minigzip.c",
        cflags="-DHAVE_UNISTD_H -I.",
        suite=Suite(
            "make testshared", "./configure && make shared", "libz.so", "LD_LIBRARY_PATH=. ./minigzipsh"
        ),
        workloads=(
            Workload(
                "deflate",
                "{bin} < {input}",
                train=(Generated(text, 1, 12 * MB),),
                timed=(Generated(text, 2, 20 * MB),),
            ),
            Workload(
                "inflate",
                "{bin} -d < {input}",
                train=(Encoded("{bin} < {input}", Generated(text, 1, 130 * MB)),),
                timed=(Encoded("{bin} < {input}", Generated(text, 2, 220 * MB)),),
            ),
        ),
    ),
    Program(
        "lz4",
        "lz4",
        sources="lib/*.c programs/*.c",
        cflags="-Ilib",
        suite=Suite(
            "make -C tests check", "cc -O2 -Ilib lib/*.c programs/*.c -o programs/lz4", "programs/lz4"
        ),
        workloads=(
            Workload(
                "-1",
                "{bin} -1 -c -m {input}",
                train=(Generated(text, 1, 12 * MB),) * 14,
                timed=(Generated(text, 2, 20 * MB),) * 14,
            ),
            Workload(
                "-9",
                "{bin} -9 -c {input}",
                train=(Generated(text, 1, 12 * MB),),
                timed=(Generated(text, 2, 20 * MB),),
            ),
            # Only one copy is printed, as a gigabyte takes longer to write than to decode and check.
            Workload(
                "decompress",
                'set -- {input}; {bin} -t -m "$@" && {bin} -dc "$1"',
                train=(Encoded("{bin} -c {input}", Generated(text, 1, 12 * MB), ".lz4"),) * 70,
                timed=(Encoded("{bin} -c {input}", Generated(text, 2, 20 * MB), ".lz4"),) * 70,
            ),
        ),
    ),
    Program(
        "libgsm",
        "libgsm",
        patched=False,  # As for bzip2.
        make="make bin/toast",
        binary="bin/toast",
        sources="src/*.c",
        cflags="-std=gnu89 -DSASR -DWAV49 -DNeedFunctionPrototypes=1 -Iinc",
        workloads=(
            Workload(
                "encode",
                "{bin} -l -c < {input}",
                train=(Generated(speech, 1, 900),),
                timed=(Generated(speech, 2, 1500),),
            ),
            Workload(
                "decode",
                "{bin} -d -l -c < {input}",
                train=(Encoded("{bin} -l -c < {input}", Generated(speech, 1, 1800)),),
                timed=(Encoded("{bin} -l -c < {input}", Generated(speech, 2, 3000)),),
            ),
        ),
    ),
    Program(
        "lame",
        "lame",
        configure="./configure --disable-shared --disable-decoder --disable-gtktest",
        make="make -C libmp3lame && make -C frontend",
        binary="frontend/lame",
        sources="libmp3lame/*.c libmp3lame/vector/*.c frontend/[bclpt]*.c frontend/get_audio.c frontend/main.c",
        cflags="-DHAVE_CONFIG_H -I. -Iinclude -Ilibmp3lame -lm -lncurses",
        workloads=(
            Workload(
                "encode",
                "{bin} --quiet - - < {input}",
                train=(Generated(music, 1, 36),),
                timed=(Generated(music, 2, 60),),
            ),
        ),
    ),
    # Solving times vary a hundredfold. These seeds give formulas of the right length that have a solution.
    Program(
        "picosat",
        "picosat",
        prepare="""printf '#define PICOSAT_%s ""\\n' CC CFLAGS VERSION > config.h""",
        sources="picosat.c app.c main.c version.c",
        cflags="-DNDEBUG",
        workloads=(
            Workload(
                "3-SAT",
                "{bin} {input}",
                train=(Generated(formula, 19, 250),),
                timed=(Generated(formula, 14, 250),),
            ),
        ),
    ),
    Program(
        "minisat",
        "minisat2",
        sources="minisat/core/*.cc minisat/utils/*.cc",
        cflags="-std=gnu++98 -DNDEBUG -D__STDC_FORMAT_MACROS -D__STDC_LIMIT_MACROS -I. -lz",
        workloads=(
            Workload(
                "3-SAT",
                "{bin} -verb=0 {input} {out}/model",
                train=(Generated(formula, 19, 250),),
                timed=(Generated(formula, 14, 250),),
            ),
        ),
    ),
    Program(
        "lua",
        "lua5.4",
        prepare="""rm src/luac.c && echo '#define DEB_HOST_MULTIARCH ""' > src/lua5.4-deb-multiarch.h""",
        sources="src/*.c",
        cflags="-DLUA_USE_POSIX -lm",
        workloads=(
            Workload(
                "scripts", "{bin} {input}", train=(SCRIPTS / "train.lua",), timed=(SCRIPTS / "timed.lua",)
            ),
        ),
    ),
    Program(
        "bc",
        "bc",
        patched=False,  # Debian's patches would have make call for an old automake.
        configure="./configure",
        make="make -C lib && make -C bc",
        binary="bc/bc",
        # Any build reports a few last digits as failures, so the report has to be that of the ordinary build.
        suite=Suite(
            "bc/bc -lq Test/checklib.b | cmp - report",
            "./configure && make -C lib && make -C bc && bc/bc -lq Test/checklib.b > report",
        ),
        sources="bc/*.c lib/number.c",
        cflags="-DHAVE_CONFIG_H -I. -Ih -Ibc",
        workloads=(
            Workload(
                "long numbers",
                "{bin} -lq {input}",
                train=(SCRIPTS / "long_train.bc",),
                timed=(SCRIPTS / "long_timed.bc",),
            ),
            Workload(
                "scripts", "{bin} -q {input}", train=(SCRIPTS / "train.bc",), timed=(SCRIPTS / "timed.bc",)
            ),
        ),
    ),
    Program(
        "mawk",
        "mawk",
        configure="./configure",
        make="make mawk",
        binary="mawk",
        suite=Suite("make check"),
        sources="array.c bi_*.c cast.c code.c da.c e*.c fcall.c fi*.c hash.c init.c jmp.c kw.c main.c "
        "matherr.c memory.c parse.c print.c re_cmpl.c regexp.c scan*.c split.c version.c zmalloc.c",
        cflags="-DHAVE_CONFIG_H -D_DEFAULT_SOURCE -I. -lm",
        workloads=(
            Workload(
                "numeric",
                "{bin} -f {input}",
                train=(SCRIPTS / "numeric_train.awk",),
                timed=(SCRIPTS / "numeric_timed.awk",),
            ),
            Workload(
                "text",
                "{bin} -f {input}",
                train=(SCRIPTS / "text_train.awk", Generated(text, 1, 16 * MB)),
                timed=(SCRIPTS / "text_timed.awk", Generated(text, 2, 20 * MB)),
            ),
        ),
    ),
    Program(
        "yajl",
        "yajl",
        prepare="mkdir yajl && cp src/api/*.h yajl && rm src/yajl_version.c",
        sources="src/*.c reformatter/json_reformat.c",
        suite=Suite(
            "cd test/parsing && sh run_tests.sh ../../yajl_test",
            "cc -O2 -I. src/*.c test/parsing/yajl_test.c -o yajl_test",
            "yajl_test",
        ),
        cflags="-DNDEBUG -I.",
        workloads=(
            Workload(
                "JSON",
                "{bin} -m < {input}",
                train=(Generated(records, 1, 60_000),),
                timed=(Generated(records, 2, 100_000),),
            ),
        ),
    ),
    Program(
        "pcre2",
        "pcre2",
        prepare="cd src && cp config.h.generic config.h && cp pcre2.h.generic pcre2.h"
        " && cp pcre2_chartables.c.dist pcre2_chartables.c"
        " && mkdir parts && mv pcre2_dftables.c pcre2_fuzzsupport.c pcre2_jit_[mt]*.c pcre2_printint.c"
        " pcre2_ucptables.c parts",
        sources="src/pcre2_*.c src/pcre2grep.c",
        cflags="-DHAVE_CONFIG_H -DPCRE2_CODE_UNIT_WIDTH=8 -DHAVE_MEMMOVE -DHAVE_STRERROR -DHAVE_UNISTD_H"
        " -DSUPPORT_UNICODE -Isrc/parts",
        suite=Suite(
            "./RunTest && ./RunGrepTest",
            "cp src/parts/* src && rm -f src/config.h src/pcre2.h"
            " && cmake -DBUILD_SHARED_LIBS=1 -DBUILD_STATIC_LIBS=0 -DCMAKE_BUILD_TYPE=Release ."
            " && make pcre2test pcre2grep",
            "libpcre2-8.so",
            "./pcre2grep",
        ),
        workloads=(
            Workload(
                "grep",
                "{bin} -n -f {input}",
                train=(SCRIPTS / "train.patterns", Generated(text, 1, 13 * MB)),
                timed=(SCRIPTS / "timed.patterns", Generated(text, 2, 40 * MB)),
            ),
        ),
    ),
    # The library's portable C, without the assembly that it has for some processors.
    Program(
        "cjpeg",
        "libjpeg-turbo",
        prepare=f"echo '{JPEG_CONFIGURATION}' | tee jconfig.h > jconfigint.h && cp jversion.h.in jversion.h",
        sources="cjpeg.c cdjpeg.c rdppm.c rdswitch.c jcapi*.c jccoefct.c jccolor.c jcdctmgr.c jchuff.c jci*.c "
        "jcm*.c jcomapi.c jcp*.c jcsample.c jdatadst.c jerror.c jfdct*.c jmem*.c jsimd_none.c jutils.c",
        suite=Suite(
            "ctest --no-tests=error -R ^cjpeg",
            "cmake -DWITH_SIMD=0 -DENABLE_SHARED=0 -DWITH_TURBOJPEG=0 . && make cjpeg-static md5cmp",
            "cjpeg-static",
        ),
        cflags="-DNDEBUG -I.",
        workloads=(
            Workload(
                "baseline",
                "{bin} -quality 90 {input}",
                train=(Generated(picture, 1, 5000),),
                timed=(Generated(picture, 2, 6500),),
            ),
            Workload(
                "progressive",
                "{bin} -progressive {input}",
                train=(Generated(picture, 1, 3600),),
                timed=(Generated(picture, 2, 4800),),
            ),
        ),
    ),
    # Builds a word graph in C++, merging equal states through hash tables.
    Program(
        "dawgdic",
        "dawgdic",
        sources="src/dawgdic-build.cc",
        suite=Suite("make check", "./configure && make", "src/dawgdic-build"),
        cflags="-DNDEBUG -Isrc",
        workloads=(
            Workload(
                "build",
                "{bin} {input} {out}/words",
                train=(Generated(lexicon, 1, 1_000_000),),
                timed=(Generated(lexicon, 2, 1_900_000),),
            ),
        ),
    ),
    Program(
        "qhull",
        "qhull",
        sources="src/libqhull_r/*.c src/qhull/unix_r.c",
        cflags="-Isrc -lm",
        workloads=(
            Workload(
                "convex hull",
                "{bin} Fx FS < {input}",
                train=(Generated(points, 1, 16_000),),
                timed=(Generated(points, 2, 40_000),),
            ),
        ),
    ),
    Program(
        "sqlite",
        "sqlite3",
        prepare="./configure --disable-tcl && make sqlite3.c shell.c",
        sources="sqlite3.c shell.c",
        cflags="-DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_TEMP_STORE=3 -lm",
        workloads=(
            Workload(
                "queries",
                "{bin} -bail -init /dev/null < {input}",
                train=(SCRIPTS / "train.sql",),
                timed=(SCRIPTS / "timed.sql",),
            ),
        ),
    ),
)

CASES = tuple(
    Program(
        file.stem,
        file,
        sources=file.name,
        cflags="-lm",
        workloads=(Workload("", "{bin} {input}", train=("1", "60"), timed=("2", "150")),),
    )
    for file in sorted((Path(__file__).parent / "cases").glob("*.c"))
)
