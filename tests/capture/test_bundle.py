import pytest

from hotpave.capture.bundle import bundle
from hotpave.model.files import write_together
from support.projects import shell
from support.tools import need

FILES = {
    "main.c": '#include <stdio.h>\nint value(void);\nint main(void) { printf("%d", value()); }\n',
    "value.c": "int base(void); int value(void) { return base() + 1; }",
    "base.c": "int base(void) { return 6; }",
}


@pytest.mark.parametrize(
    ("library_flags", "program_flags", "tag"),
    [
        ("-Wl,-soname,libvalue.so.1", "", "(RUNPATH)"),
        ("", "-no-pie -Wl,--disable-new-dtags,-rpath,/elsewhere", "(RPATH)"),
    ],
)
def test_results_find_each_other_without_the_tree(project, tmp_path, library_flags, program_flags, tag):
    root, gcc, out = project(FILES), need("gcc"), tmp_path / "out"
    shell(f"{gcc} -shared -fPIC base.c -o libbase.so", root)
    shell(f"{gcc} -shared -fPIC value.c -L. -lbase {library_flags} -o libvalue.so.1.2", root)
    shell(f'{gcc} main.c "$PWD/libvalue.so.1.2" -Wl,-rpath-link,. {program_flags} -o prog', root)
    names = ("prog", "libvalue.so.1.2", "libbase.so")
    results = bundle({name: root / name for name in names}, {name: out / name for name in names}, tmp_path)
    write_together(results.files, executable=results.files)
    results.make_links()
    assert (out / "libbase.so").read_bytes() == (root / "libbase.so").read_bytes()
    root.rename(tmp_path / "gone")
    assert shell(out / "prog") == "7" and tag in shell("readelf -d prog", out)
