from hotpave.ir import Module
from hotpave.toolchain.compile import generate_code
from support.fences import apply_everywhere
from support.kernels import narrow
from support.machines import Specimen


def test_dot_products_on_aarch64(tmp_path):
    specimen = Specimen(tmp_path, narrow.program(7), "aarch64", flags=["-flto=thin"])
    module = Module.parse(specimen.code.bitcode.read_bytes())
    _, changed = apply_everywhere(module, "narrow")
    assert changed >= 6
    module.run_passes("default<O2>")
    binary = specimen.link("changed", generate_code(module.bitcode(), *specimen.code.llc_flags))
    for seed in (2, 3):
        assert specimen.run(binary, seed) == specimen.run(specimen.plain, seed)
