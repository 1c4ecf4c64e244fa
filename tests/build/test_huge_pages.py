"""The programs report what the kernel has been advised, which does not depend on it having huge pages to spare."""

import json
import re
from pathlib import Path

import pytest

from hotpave import apply, optimize
from hotpave.build.huge_pages import with_huge_pages
from hotpave.model.recipe import HugePages
from hotpave.toolchain import clang
from support.projects import captured, compile_program, needs_mounts, shell, write_tree

SETTING = Path("/sys/kernel/mm/transparent_hugepage/enabled")
on_request = pytest.mark.skipif(
    not SETTING.exists() or "[madvise]" not in SETTING.read_text(), reason="needs huge pages in madvise mode"
)

PRELUDE = r"""
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#define MIB (1ul << 20)
/* The MiB that are advised in the mapping of an address, or in all. */
static unsigned long advised(void *address) {
    char line[512];
    unsigned long start = 0, end = 0, from, to, sum = 0, at = (unsigned long)address;
    FILE *maps = fopen("/proc/self/smaps", "r");
    while (fgets(line, sizeof line, maps))
        if (sscanf(line, "%lx-%lx ", &from, &to) == 2) start = from, end = to;
        else if (!strncmp(line, "VmFlags", 7) && strstr(line, " hg") && (!at || (start <= at && at < end)))
            sum += end - start;
    fclose(maps);
    return sum / MIB;
}
static void *volatile seen;
static char *use(void *block) { seen = block; return (char *)seen; }
"""

USES = (
    PRELUDE
    + r"""
static char table[12 * MIB];
int main(int argc, char **argv) {
    int error = errno;
    char *first = use(malloc(100)), *small = 0;
    switch (argv[1][0]) {
    case 'k': {
        for (int i = 0; i < 4000; i++) small = use(malloc(1000));
        void *aligned;
        if (posix_memalign(&aligned, 64, 40 * MIB)) return 1;
        char *blocks[] = {small, use(malloc(40 * MIB)), use(calloc(40, MIB)), (char *)aligned, use(table) + 6 * MIB,
                          use(realloc(use(malloc(9)), 40 * MIB)),
                          use(mmap(0, 8 * MIB, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
                          first, use(mmap(0, 8 * MIB, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0))};
        for (int i = 0; i < 9; i++) putchar(advised(blocks[i]) ? 'H' : '.');
        return error;
    }
    case 's':
        for (int i = 0; i < 300; i++) use(malloc(33 * MIB))[5 * MIB] = 1;
        break;
    case 'g':
        use(realloc(use(malloc(40 * MIB)), 2000 * MIB));
        break;
    case 'a':
        for (int i = 0; i < 50; i++) free(use(malloc(40 * MIB)));
        return !advised(use(malloc(40 * MIB)));
    case 'r': {
        /* Blocks of many sizes are dirtied, moved and freed; calloc's must be clear and the others unharmed. */
        unsigned char *blocks[6] = {0};
        size_t sizes[6] = {0};
        srand(atoi(argv[2]));
        for (int round = 0; round < 60; round++) {
            int at = rand() % 6;
            size_t size = 1 + rand() % (MIB << rand() % 4), kept = size < sizes[at] ? size : sizes[at];
            if (rand() % 2) {
                blocks[at] = (unsigned char *)use(realloc(blocks[at], size));
                for (size_t i = 0; i < kept; i += 509) if (blocks[at][i] != at + 1) return 2;
            } else {
                free(blocks[at]);
                blocks[at] = (unsigned char *)use(calloc(size, 1));
                if (blocks[at][0] || memcmp(blocks[at], blocks[at] + 1, size - 1)) return 3;
            }
            if (malloc_usable_size(blocks[at]) < size || errno) return 4;
            memset(blocks[at], at + 1, sizes[at] = size);
        }
        return use(calloc(MIB << 20, MIB << 20)) || use(malloc(MIB << 42)) || errno != ENOMEM;
    }
    }
    printf("%lu", advised(0));
}
"""
)
PAGES = HugePages(heap=32, blocks=256)


def linked(folder, source, cflags="", name="a.c"):
    write_tree(folder / "project", {name: source})
    (program,) = captured(folder / "project", folder / "scratch", files=(name,), cflags=cflags).programs
    return compile_program(with_huge_pages(program, PAGES), folder / "huge")


def with_library(folder, library, source, use="-L. -lother"):
    """The library was compiled beforehand, so that hotpave has only its machine code."""
    root = write_tree(folder / "project", {"other.c": library})
    clang("other.c", "-fPIC", "-c", cwd=root)
    clang("other.o", "-shared", "-o", "libother.so", cwd=root)
    shell("ar rc libother.a other.o", cwd=root)
    return f"LD_LIBRARY_PATH={root} {linked(folder, source, use)}"


@pytest.fixture(scope="module", params=["", "-static"])
def uses(request, tmp_path_factory):
    return linked(tmp_path_factory.mktemp("uses"), USES, request.param)


@on_request
def test_each_kind_of_large_memory_is_advised_but_not_the_first_bytes_or_shared_ones(uses):
    assert shell(f"{uses} kinds") == "HHHHHHH.."


@pytest.mark.parametrize("seed", range(2))
def test_the_allocator_behaves_as_before(uses, seed):
    shell(f"{uses} random {seed}")


@pytest.mark.parametrize("use", ["sparse", "growing"])
def test_no_more_than_the_bounds_is_advised(uses, use):
    assert int(shell(f"{uses} {use}")) <= PAGES.heap + PAGES.blocks


@on_request
def test_freed_blocks_do_not_use_up_the_bound(uses):
    shell(f"{uses} again")


@on_request
def test_no_heap_is_set_aside_under_a_limit_on_addresses(uses):
    assert shell(f"ulimit -v 900000; {uses} kinds") == ".HHHHHH.."


OBJECTIONS = {
    "limit": "struct rlimit limit = {1 << 30, 1 << 30}; setrlimit(RLIMIT_AS, &limit);",
    "mallopt": "mallopt(M_TRIM_THRESHOLD, 0);",
    "syscall": "syscall(SYS_prlimit64, 0, RLIMIT_AS, &(struct rlimit){1 << 30, 1 << 30}, 0);",
    "fork": "if (!fork()) _exit(0);",
}


@pytest.mark.parametrize("statement", OBJECTIONS.values(), ids=OBJECTIONS)
def test_a_program_that_manages_its_memory_keeps_its_heap(tmp_path, statement):
    assert shell(linked(tmp_path, PRELUDE + f"int main() {{ {statement} return advised(0); }}")) == ""


def test_a_sandbox_sees_no_new_system_call_and_malloc_keeps_its_address(tmp_path):
    source = r"""
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    int main(int argc, char **argv) {
        if (argc > 1) prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
        return advised(use(malloc(40 * MIB)));
    }"""
    shell(linked(tmp_path / "sandbox", PRELUDE + source))
    source = '#include <dlfcn.h>\nint main() { return use(malloc) != dlsym(0, "malloc"); }'
    shell(linked(tmp_path / "address", PRELUDE + source))


@on_request
def test_new_is_advised_in_threads_and_still_throws(tmp_path):
    source = r"""
    #include <new>
    #include <thread>
    int main() {
        std::thread([] { printf("%d", advised(use(new char[40 * MIB])) >= 40); }).join();
        try { use(operator new(MIB << 42)); } catch (std::bad_alloc &) { printf(" thrown"); }
    }"""
    assert shell(linked(tmp_path, PRELUDE + source, name="a.cpp")) == "1 thrown"


def test_a_library_gets_none_since_its_host_may_have_a_sandbox(tmp_path, monkeypatch):
    files = {
        "library.c": "#include <stdlib.h>\nvoid *block(long size) { return malloc(size); }",
        "host.c": "void *block(long); int main() { block(40 << 20); }",
    }
    monkeypatch.chdir(write_tree(tmp_path, files))
    build = "$CC -O2 -shared -fPIC library.c -o libblock.so && $CC host.c -L. -lblock -o host"
    train = "LD_LIBRARY_PATH=. ./host"
    assert not optimize(
        build=build, binary="libblock.so", train=train, force="huge-pages", output="fast"
    ).applied


def test_forced_pages_are_in_the_recipe_and_need_no_newer_library(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tree(tmp_path, {"a.c": USES}))
    optimize("a.c", train="{bin} random 1", force="huge-pages", output="fast")
    recipe = json.loads(Path("fast.recipe.json").read_text())
    assert recipe["programs"]["program"]["huge_pages"] == {"heap": 128, "blocks": 128}
    assert apply("fast.recipe.json", "again").applied == {"huge-pages": 1}
    assert Path("again").read_bytes() == Path("fast").read_bytes()
    clang("a.c", "-O3", "-o", "plain", cwd=tmp_path)
    ours, theirs = (set(re.findall(rb"GLIBC_[\d.]+", Path(name).read_bytes())) for name in ("fast", "plain"))
    assert ours <= theirs


def test_a_library_still_finds_the_end_of_the_programs_data(tmp_path):
    """As a garbage collector does, to scan it."""
    library = "extern char _end[] __attribute__((weak)); char *last(void) { return _end; }"
    host = (
        "char *last(void); static char root; int main() { return (unsigned long)(last() - &root) > 99999; }"
    )
    shell(with_library(tmp_path, library, host))


@pytest.mark.parametrize("use", ["-L. -lother", "libother.a", "-DLOAD"])
def test_other_code_may_limit_memory_and_set_up_a_sandbox(tmp_path, use):
    library = r"""
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/resource.h>
    #include <sys/syscall.h>
    int confine(void) {
        struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_madvise, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
        return setrlimit(RLIMIT_DATA, &(struct rlimit){60 << 20, 60 << 20}) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
    }"""
    host = r"""
    #include <dlfcn.h>
    int confine(void);
    int main() {
    #ifdef LOAD
        int (*confine)(void) = dlsym(dlopen("libother.so", RTLD_NOW), "confine");
    #endif
        return confine() || !use(malloc(40 * MIB));
    }"""
    shell(with_library(tmp_path, library, PRELUDE + host, use))


def test_what_a_thread_frees_goes_back_to_the_system(tmp_path):
    source = r"""
    #include <thread>
    int main() {
        std::thread([] {
            char *blocks[400];
            for (auto &block : blocks) memset(block = use(malloc(100000)), 1, 100000);
            for (auto block : blocks) free(block);
        }).join();
        long pages;
        fscanf(fopen("/proc/self/statm", "r"), "%*d %ld", &pages);
        printf("%lu", pages * getpagesize() / MIB);
    }"""
    assert int(shell(linked(tmp_path, PRELUDE + source, name="a.cpp"))) < 25


FREEING = r"""
static long resident(void) {
    long pages;
    fscanf(fopen("/proc/self/statm", "r"), "%*d %ld", &pages);
    return pages * getpagesize() / MIB;
}
static long faults(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage), usage.ru_minflt;
}
/* Fills 192 MiB with blocks, each followed by a small one that stays. */
int main(int argc, char **argv) {
    static char *blocks[1000];
    size_t size = atol(argv[1]) << 10, count = 192 * MIB / size;
    for (size_t i = 0; i < count; i++) memset(blocks[i] = use(malloc(size)), 1, size), use(malloc(4096));
    if (argc > 2) {
        long before = faults();
        for (int i = 0; i < 200; i++) free(use(memset(use(malloc(size)), 1, size)));
        return printf("%lu", (faults() - before) * getpagesize() / size) < 0;
    }
    for (size_t i = 0; i < count; i++) free(blocks[i]);
    printf("%ld", resident());
}
"""


@pytest.fixture(scope="module")
def freeing(tmp_path_factory):
    return linked(tmp_path_factory.mktemp("freeing"), PRELUDE + FREEING)


@pytest.mark.parametrize("kib", [200, 1500, 16384])
def test_freed_blocks_beyond_the_heap_go_back_to_the_system(freeing, kib):
    assert int(shell(f"{freeing} {kib}")) <= PAGES.heap + 10


@pytest.mark.parametrize("kib", [200, 1500])
def test_a_block_that_is_freed_again_and_again_is_not_mapped_each_time(freeing, kib):
    assert int(shell(f"{freeing} {kib} again")) <= 5


def test_a_fixed_mapping_does_not_land_on_the_heap(tmp_path):
    source = r"""
    int main() {
        char *place = (char *)((unsigned long)malloc(1) + 16 * MIB & -MIB);
        return mmap(use(place), MIB, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != place;
    }"""
    shell(linked(tmp_path, PRELUDE + source, "-no-pie"))


@on_request
@pytest.mark.parametrize("setting", ["MALLOC_TOP_PAD_=1", "GLIBC_TUNABLES=glibc.malloc.trim_threshold=1"])
def test_the_users_settings_of_malloc_stand(uses, setting):
    assert shell(f"{setting} {uses} kinds") == ".HHHHHH.."


@on_request
def test_calloc_clears_where_advice_is_ignored(uses, tmp_path):
    """Older versions of qemu-user report success for any madvise, and do nothing."""
    source = r"""
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(int argc, char **argv) {
        struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_madvise, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
        return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) || execv(argv[1], argv + 1);
    }"""
    clang("-x", "c", "-", "-o", tmp_path / "deaf", stdin=source.encode())
    shell(f"{tmp_path}/deaf {uses} random 1")


@on_request
@pytest.mark.parametrize(
    ("group", "file"), [("0::/a/b", "a/memory.max"), ("4:memory:/a/b", "memory/memory.limit_in_bytes")]
)
def test_an_eighth_of_a_control_groups_limit_is_the_most(uses, tmp_path, group, file):
    needs_mounts(tmp_path)
    files = {
        f"groups/{file}": f"{640 << 20}\n",
        "groups/a/b/memory.max": "max\n",
        "own": f"5:cpu:/\n{group}\n",
    }
    mounts = "mount --bind groups /sys/fs/cgroup && mount --bind own /proc/$$/cgroup"
    advised = shell(f"unshare -rm sh -c '{mounts} && exec {uses} sparse'", cwd=write_tree(tmp_path, files))
    assert 30 <= int(advised) <= 80
