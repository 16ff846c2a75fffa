"""The objects of every producer shrink, and the vendors' tools still take them."""

import pytest
from harness import Program, installed, peer
from prune.tools import amd_object, architectures, complaints, listed_by_cuobjdump, prune, prune_error, saved
from support.gpu_producers import FOLDER, NEW_DRIVER, OLD_DRIVER, recording_runtime
from support.windows import mingw

SOURCE = """
template <class T> __global__ void fill(T* out) { *out = 7; }
int main() { fill<<<1, 1>>>((int*)nullptr); }
"""
KERNEL = "_Z4fillIiEvPT_"
FORMS = {
    "whole": [],
    "compressed": ["--offload-compress"],
    "new driver": [NEW_DRIVER],
    "old rdc": [OLD_DRIVER, "-fgpu-rdc"],
    "new rdc": [NEW_DRIVER, "-fgpu-rdc"],
}
NVIDIA = ["-gencode=arch=compute_80,code=[sm_80,compute_80]", "-gencode=arch=compute_90,code=[sm_90,compute_90]"]


def link_with_clang(build, form, *inputs):
    device_link = [*FORMS[form], "--hip-link", "--offload-arch=gfx90a", "-no-hip-rt", "-nogpulib"] * ("rdc" in form)
    build.tool(peer("clang++-22"), *device_link, *inputs, recording_runtime(build), "-o", "program")
    return Program(build.path("program"))


@pytest.mark.parametrize("form", FORMS)
def test_a_pruned_hip_object_links_and_runs(build, form):
    source = amd_object(build, SOURCE, *FORMS[form])
    output = prune(build, source, "--keep=gfx90a")
    assert architectures(output) == ["gfx90a"] and saved(source, output) > 0
    assert complaints(build, output) <= complaints(build, source)
    assert "gfx906" not in build.tool("readelf", "-SW", output)
    program = link_with_clang(build, form, output)
    assert program.run() == KERNEL and architectures(program.path) == ["gfx90a"]


@pytest.mark.parametrize("form", ["whole", "old rdc", "new rdc"])
@pytest.mark.parametrize("target", ["x86_64-pc-windows-msvc", "x86_64-w64-windows-gnu"])
def test_a_pruned_coff_object_keeps_its_host_half(build, form, target):
    source = amd_object(build, SOURCE, f"--target={target}", *FORMS[form])
    output = prune(build, source, "--keep=gfx90a")
    assert architectures(output) == ["gfx90a"] and saved(source, output) > 0
    before, after = (build.tool(peer("llvm-objdump-22"), "-dr", each) for each in (source, output))
    code = [text.partition("Disassembly")[2] for text in (before, after)]
    assert code[0] == code[1] != ""
    assert "gfx906" not in build.tool(peer("llvm-objdump-22"), "-ht", output)
    build.tool(mingw("ld"), "-r", output, "-o", "merged.o")


def test_compressed_bundles_are_read_by_clangs_bundler(build):
    source = amd_object(build, SOURCE, "--offload-device-only")
    output = prune(build, source, "--keep=gfx90a,gfx1030", "--compress")
    assert output.read_bytes().startswith(b"CCOB")
    images = []
    for path in (source, output):
        target = "--targets=hipv4-amdgcn-amd-amdhsa--gfx1030"
        build.tool(
            peer("clang-offload-bundler-22"), "--unbundle", "--type=o", target, f"--input={path}", "--output=image"
        )
        images.append(build.path("image").read_bytes())
    assert images[0] == images[1] != b""


@pytest.mark.parametrize("flags", [[], ["-rdc=true"]])
def test_a_pruned_nvcc_object_links(build, flags):
    source = build.compile([peer("nvcc"), *NVIDIA], SOURCE, ".cu", *flags)
    output = prune(build, source, "--keep=sm_86")
    assert listed_by_cuobjdump(build, output) == {"sm_80.cubin"} and saved(source, output) > 0
    squeezed = prune(build, source, "--keep=sm_80", "--compress=lz4")
    assert KERNEL in build.tool(peer("cuobjdump"), "-symbols", squeezed)
    build.tool("nvcc", "-arch=sm_80", *flags, output, "-o", "program")
    assert listed_by_cuobjdump(build, "program") == {"sm_80.cubin"}
    assert Program(build.path("program")).run() == ""


@pytest.mark.parametrize("maker", ["ar", "llvm-lib-22"])
def test_an_archive_keeps_its_members_and_index(build, maker):
    flags = ["--target=x86_64-pc-windows-msvc"] * (maker != "ar")
    members = [
        amd_object(build, f"__global__ void k{n}() {{}}\nvoid launch{n}() {{ k{n}<<<1, 1>>>(); }}", *flags)
        for n in (1, 2)
    ]
    members[0] = members[0].rename(build.path("a_member_with_a_long_name.o"))
    plain = build.compile([peer("clang++-22"), *flags], "int plain = 1;", ".cpp")
    command = ["rcs", "libk.a"] if maker == "ar" else ["/out:libk.a"]
    build.tool(peer(maker), *command, members[0].name, plain.name, members[1].name)
    output = prune(build, "libk.a", "--keep=gfx906")
    assert architectures(output) == ["gfx906"] * 2 and saved(build.path("libk.a"), output) > 0
    for listing in (["llvm-nm-22", "--print-armap"], ["llvm-ar-22", "t"]):
        assert build.tool(*listing, output) == build.tool(*listing, "libk.a")
    if maker == "ar":
        main = build.cxx("void launch1(), launch2(); int main() { launch2(); launch1(); }")
        assert link_with_clang(build, "whole", main, output).run().split() == ["_Z2k2v", "_Z2k1v"]


def test_a_kernel_that_only_a_dropped_image_has_is_named(build):
    source = SOURCE + "#ifndef __gfx90a__\n__global__ void elsewhere(float) {}\n#endif\n"
    message = prune_error(build, build.archive(amd_object(build, source)), "--keep=gfx90a")
    assert "member file1.o: kernel 'elsewhere(float)' would be left with no image" in message
    assert "built for gfx906, gfx1030" in message


def test_device_functions_are_not_left_without_code_either(build):
    source = amd_object(build, "__device__ int helper() { return 1; }", *FORMS["new rdc"])
    assert "only for gfx906, gfx90a, gfx1030" in prune_error(build, source, "--keep=gfx1100")


def test_an_object_for_both_the_cpu_device_and_nvidias_serves_either(build):
    peer("nvcc")
    source = '#include "minimal_gpu.h"\n' + SOURCE
    flags = f"-I{FOLDER}", "-nogpuinc", "--offload-arch=cpu,sm_80,sm_90"
    both = build.compile(installed("pylink-cc"), source, ".hip", *flags)
    pruned = prune(build, both, "--keep=sm_90")
    assert set(architectures(pruned)) == {"cpu", "sm_90"}
    build.tool(*installed("pylink"), pruned, recording_runtime(build), "-o", "program")
    assert Program(build.path("program")).run() == KERNEL
    assert "would be left with no image" in prune_error(build, both, "--keep=sm_75")
