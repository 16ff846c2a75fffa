"""The host's API, and the kinds of program that the runtime lives in."""

import pytest

COUNT = """
__managed__ int total;
__global__ void count() { atomicAdd(&total, 1); }
"""


@pytest.mark.parametrize("rdc", [False, True])
def test_copies_to_and_from_memory_and_symbols(build, rdc):
    source = """
    __constant__ int weights[3] = {1, 1, 1};
    static __device__ int calls = 10;
    namespace { __managed__ int managed = 100; }
    __global__ void k(int* data) { data[threadIdx.x] *= weights[threadIdx.x]; calls++, managed++; }
    int main() {
      int host[3] = {1, 2, 3}, two[2] = {5, 7}, *data, *address, seen, also;
      size_t size;
      hipMalloc(&data, sizeof host);
      hipMemcpy(data, host, sizeof host, hipMemcpyHostToDevice);
      hipMemset(data, 0, sizeof(int));
      hipMemcpyToSymbol(weights, two, sizeof two, sizeof(int));
      managed += 100;
      k<<<1, 3>>>(data);
      hipMemcpy(host, data, sizeof host, hipMemcpyDeviceToHost);
      hipGetSymbolAddress((void**)&address, calls);
      hipGetSymbolSize(&size, weights);
      hipMemcpy(&seen, address, sizeof seen, hipMemcpyDefault);
      hipMemcpyFromSymbol(&also, managed, sizeof also);
      printf("%d %d %d %d %d %d %zu %zu", host[0], host[1], host[2], seen, managed, also, size, (size_t)data % 256);
      return hipFree(data) || hipGetLastError();
    }"""
    assert build.link(build.hip(source, rdc=rdc)).run() == "0 10 21 13 203 203 12 0"


def test_mistakes_get_hips_error_codes(build):
    program = build.hip("""
    __device__ int variable;
    extern __device__ const int fixed = 1;
    __global__ void k() { printf("ran "); }
    void show(hipError_t error = hipGetLastError()) { printf("%s ", hipGetErrorName(error) + 3); hipGetLastError(); }
    int main() {
      int host[2], *memory;
      k<<<0, 1>>>(), show();
      k<<<1, dim3(32, 33)>>>(), show();
      k<<<1, 1, 1 << 30>>>(), show();
      show(hipLaunchKernel(host, 1, 1, nullptr));
      show(hipMemcpyToSymbol(host, host, 4));
      show(hipMemcpyToSymbol(fixed, host, 4));
      show(hipMemcpyToSymbol(variable, host, 8));
      show(hipMalloc(&memory, ~size_t{0} / 2));
      hipMalloc(&memory, 4), hipFree(memory), show(hipFree(memory));
      show(hipSetDevice(1));
      show();
    }""")
    assert build.link(program).run().replace("Error", "").split() == [
        *("InvalidConfiguration", "InvalidConfiguration", "InvalidValue", "InvalidDeviceFunction", "InvalidSymbol"),
        *("InvalidSymbol", "InvalidValue", "OutOfMemory", "InvalidValue", "InvalidDevice", "Success"),
    ]


@pytest.mark.parametrize("rdc", [False, True])
def test_static_initialisers_and_destructors_can_launch(build, rdc):
    source = """
    struct Early { Early() { count<<<2, 3>>>(); } ~Early() { count<<<2, 2>>>(); printf("%d", total); } } early;
    int main() { printf("%d ", total); }"""
    assert build.link(build.hip(COUNT + source, rdc=rdc)).run() == "6 10"


def test_an_argument_may_itself_launch_a_kernel(build):
    source = """
    __global__ void show(int value) { printf("%d ", value); }
    int main() { show<<<1, 2>>>((count<<<5, 1>>>(), total)); }"""
    assert build.link(build.hip(COUNT + source)).run() == "5 5"


def test_host_threads_and_forked_children_can_launch(build):
    source = """
    #include <sys/wait.h>
    #include <thread>
    #include <unistd.h>
    void launch() { for (int i = 0; i < 2000; i++) count<<<5, 2>>>(); }
    int main() {
      std::thread other(launch);
      launch(), other.join();
      if (fork() == 0) return launch(), printf("%d ", total), 0;
      wait(nullptr), printf("%d", total);
    }"""
    assert build.link(build.hip(COUNT + source)).run(PYLINK_CPU_THREADS="3") == "60000 40000"


def test_a_static_program_runs_kernels(build):
    program = build.hip(COUNT + 'int main() { count<<<64, 2>>>(); printf("%d", total); }')
    assert build.link("-static", program).run() == "128"


def test_a_library_with_kernels_can_be_loaded_and_unloaded(build):
    library = build.hip(COUNT + 'extern "C" int launch() { count<<<64, 2>>>(); return total; }')
    build.link("-shared", library, name="libkernels.so")
    main = build.c("""
    #include <dlfcn.h>
    #include <stdio.h>
    int main() {
      for (int i = 0; i < 3; i++) {
        void* library = dlopen("libkernels.so", RTLD_NOW);
        printf("%d ", ((int (*)(void))dlsym(library, "launch"))());
        dlclose(library);
      }
    }""")
    assert build.link(main).run() == "128 128 128"


def test_files_without_rdc_each_bring_an_image_and_share_a_template(build):
    kernel = 'template <class T> __global__ void show(T value) { printf("%d ", value); }'
    first = build.hip(kernel + "void other(); int main() { show<<<1, 1>>>(1); other(); }", rdc=False)
    second = build.hip(kernel + "void other() { show<<<1, 1>>>(2); }", rdc=False)
    assert build.link(first, second).run() == "1 2"


def test_kernels_do_not_follow_the_hosts_floating_point_settings(build):
    source = """#include <fenv.h>
    __managed__ int wrong;
    __global__ void k(float one) { if (one / 3 != 0x1.555556p-2f || one / (one - 1) < 9) atomicAdd(&wrong, 1); }
    int main() {
      fesetround(FE_DOWNWARD), feenableexcept(FE_DIVBYZERO);
      k<<<5000, 1>>>(1);
      volatile float one = 1;
      printf("%d %a", wrong, one / 3);
    }"""
    assert build.link(build.hip(source)).run(PYLINK_CPU_THREADS="3") == "0 0x1.555554p-2"
