// The functions that CUDA and HIP add to <math.h>, and their quick approximations.
#pragma once

#include <pylink/device_math.h>

// Each is bound to the vendor's library. The cpu device's runtime answers to the names of NVIDIA's.
#ifdef __AMDGCN__
#define PYLINK_LIBRARY_NAME(in_libdevice, in_ocml) __asm__("__ocml_" #in_ocml) __attribute__((const))
#else
#define PYLINK_LIBRARY_NAME(in_libdevice, in_ocml) __asm__("__nv_" #in_libdevice) __attribute__((const))
#endif
#define PYLINK_SPECIAL(name, in_ocml)                                          \
  __device__ double name(double) PYLINK_LIBRARY_NAME(name, in_ocml##_f64);     \
  __device__ float name##f(float) PYLINK_LIBRARY_NAME(name##f, in_ocml##_f32); \
  __device__ float name(float) PYLINK_LIBRARY_NAME(name##f, in_ocml##_f32);

PYLINK_SPECIAL(sinpi, sinpi) PYLINK_SPECIAL(cospi, cospi) PYLINK_SPECIAL(rcbrt, rcbrt)
PYLINK_SPECIAL(erfinv, erfinv) PYLINK_SPECIAL(erfcinv, erfcinv) PYLINK_SPECIAL(erfcx, erfcx)
PYLINK_SPECIAL(normcdf, ncdf) PYLINK_SPECIAL(normcdfinv, ncdfinv)
PYLINK_SPECIAL(j0, j0) PYLINK_SPECIAL(j1, j1) PYLINK_SPECIAL(y0, y0) PYLINK_SPECIAL(y1, y1)
PYLINK_SPECIAL(cyl_bessel_i0, i0) PYLINK_SPECIAL(cyl_bessel_i1, i1)

#if defined(__AMDGCN__) || defined(__PYLINK_NVIDIA_DEVICE__)
PYLINK_SPECIAL(rsqrt, rsqrt)
#else
PYLINK_DEVICE_INLINE double rsqrt(double x) { return 1 / sqrt(x); }
PYLINK_DEVICE_INLINE float rsqrtf(float x) { return 1 / sqrtf(x); }
PYLINK_DEVICE_INLINE float rsqrt(float x) { return rsqrtf(x); }
#endif
// Host code has these too. As templates, they give way to a program's own and to a C library's.
template <class = void> double rsqrt(double x) { return 1 / __builtin_sqrt(x); }
template <class = void> float rsqrtf(float x) { return 1 / __builtin_sqrtf(x); }

#define PYLINK_COMPOSITES(T, f)                                                                                  \
  PYLINK_DEVICE_INLINE void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi##f(x), *cosine = cospi##f(x); } \
  PYLINK_DEVICE_INLINE T rhypot##f(T x, T y) { return 1 / hypot##f(x, y); }                                      \
  PYLINK_DEVICE_INLINE T norm3d##f(T x, T y, T z) { return hypot##f(hypot##f(x, y), z); }                        \
  PYLINK_DEVICE_INLINE T norm4d##f(T x, T y, T z, T w) { return hypot##f(hypot##f(x, y), hypot##f(z, w)); }      \
  PYLINK_DEVICE_INLINE T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); }                            \
  PYLINK_DEVICE_INLINE T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f(x, y, z, w); }                    \
  PYLINK_DEVICE_INLINE T norm##f(int count, const T* values) {                                                   \
    T length = 0;                                                                                                \
    while (count-- > 0) length = hypot##f(length, values[count]);                                                \
    return length;                                                                                               \
  }                                                                                                              \
  PYLINK_DEVICE_INLINE T rnorm##f(int count, const T* values) { return 1 / norm##f(count, values); }

PYLINK_COMPOSITES(double, )
PYLINK_COMPOSITES(float, f)

PYLINK_DEVICE_INLINE float exp10(float x) { return exp10f(x); }
PYLINK_DEVICE_INLINE void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
PYLINK_DEVICE_INLINE void sincospi(float x, float* sine, float* cosine) { sincospif(x, sine, cosine); }
PYLINK_DEVICE_INLINE float fdividef(float x, float y) { return x / y; }

#if defined(__AMDGCN__) || defined(__PYLINK_NVIDIA_DEVICE__)
#define PYLINK_QUICK(name) __device__ float __##name##f(float) PYLINK_LIBRARY_NAME(fast_##name##f, native_##name##_f32);
#else
#define PYLINK_QUICK(name) PYLINK_DEVICE_INLINE float __##name##f(float x) { return name##f(x); }
#endif
PYLINK_QUICK(sin) PYLINK_QUICK(cos) PYLINK_QUICK(exp) PYLINK_QUICK(exp10)
PYLINK_QUICK(log) PYLINK_QUICK(log2) PYLINK_QUICK(log10)

#ifdef __PYLINK_NVIDIA_DEVICE__
PYLINK_QUICK(tan)
__device__ float __powf(float, float) PYLINK_LIBRARY_NAME(fast_powf, );
__device__ float __fdividef(float, float) PYLINK_LIBRARY_NAME(fast_fdividef, );
#else
PYLINK_DEVICE_INLINE float __tanf(float x) { return tanf(x); }
PYLINK_DEVICE_INLINE float __powf(float x, float y) { return powf(x, y); }
PYLINK_DEVICE_INLINE float __fdividef(float x, float y) { return x / y; }
#endif
PYLINK_DEVICE_INLINE void __sincosf(float x, float* sine, float* cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
PYLINK_DEVICE_INLINE float __tanhf(float x) { return tanhf(x); }
PYLINK_DEVICE_INLINE float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }

#undef PYLINK_SPECIAL
#undef PYLINK_COMPOSITES
#undef PYLINK_QUICK
