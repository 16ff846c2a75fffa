// The keywords that CUDA and HIP add to C++. In a file that is only host code they mean nothing.
#pragma once

#ifdef __HIP__
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
#define __managed__ __attribute__((managed))
#ifdef __AMDGCN__
// As in AMD's HIP, the second argument counts wavefronts on an execution unit.
#define PYLINK_BLOCK_LIMIT(threads) amdgpu_flat_work_group_size(1, threads)
#define PYLINK_BOTH_LIMITS(threads, waves) PYLINK_BLOCK_LIMIT(threads), amdgpu_waves_per_eu(waves)
#define PYLINK_THIRD(first, second, third, ...) third
#define __launch_bounds__(...) \
  __attribute__((PYLINK_THIRD(__VA_ARGS__, PYLINK_BOTH_LIMITS, PYLINK_BLOCK_LIMIT, )(__VA_ARGS__)))
#else
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#endif
#else
#define __host__
#define __device__
#define __global__
#define __constant__
#define __shared__
#define __managed__
#define __launch_bounds__(...)
#endif

// A kernel only reads such a parameter, so a copy does as well.
#define __grid_constant__
// These only advise the optimiser.
#define __maxnreg__(count)
#define __inline_hint__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__ __align__

// For the one-line device functions of these headers: a debugger steps over them.
#define PYLINK_DEVICE_INLINE static __device__ inline __attribute__((always_inline, nodebug))
