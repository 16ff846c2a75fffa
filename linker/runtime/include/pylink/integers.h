// The integer intrinsics, the casts between a number and its bits, and min and max.
#pragma once

#include <pylink/attributes.h>
#include <pylink/vector_types.h>

PYLINK_DEVICE_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
PYLINK_DEVICE_INLINE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
PYLINK_DEVICE_INLINE int __clz(int x) { return __builtin_clzg(unsigned(x), 32); }
PYLINK_DEVICE_INLINE int __clzll(long long x) { return __builtin_clzg((unsigned long long)x, 64); }
PYLINK_DEVICE_INLINE int __ffs(int x) { return __builtin_ffs(x); }
PYLINK_DEVICE_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }
PYLINK_DEVICE_INLINE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
PYLINK_DEVICE_INLINE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
PYLINK_DEVICE_INLINE unsigned short __nv_bswap16(unsigned short x) { return __builtin_bswap16(x); }
PYLINK_DEVICE_INLINE unsigned __nv_bswap32(unsigned x) { return __builtin_bswap32(x); }
PYLINK_DEVICE_INLINE unsigned long long __nv_bswap64(unsigned long long x) { return __builtin_bswap64(x); }

PYLINK_DEVICE_INLINE int __mul24(int x, int y) {
  return unsigned(int(unsigned(x) << 8) >> 8) * (int(unsigned(y) << 8) >> 8);
}
PYLINK_DEVICE_INLINE unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
PYLINK_DEVICE_INLINE int __mulhi(int x, int y) { return (long long)x * y >> 32; }
PYLINK_DEVICE_INLINE unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
PYLINK_DEVICE_INLINE long long __mul64hi(long long x, long long y) { return __int128_t(x) * y >> 64; }
PYLINK_DEVICE_INLINE unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return __uint128_t(x) * y >> 64;
}

PYLINK_DEVICE_INLINE int __hadd(int x, int y) { return ((long long)x + y) >> 1; }
PYLINK_DEVICE_INLINE int __rhadd(int x, int y) { return ((long long)x + y + 1) >> 1; }
PYLINK_DEVICE_INLINE unsigned __uhadd(unsigned x, unsigned y) { return ((long long)x + y) >> 1; }
PYLINK_DEVICE_INLINE unsigned __urhadd(unsigned x, unsigned y) { return ((long long)x + y + 1) >> 1; }
PYLINK_DEVICE_INLINE unsigned __sad(int x, int y, unsigned sum) { return sum + __builtin_llabs((long long)x - y); }
PYLINK_DEVICE_INLINE unsigned __usad(unsigned x, unsigned y, unsigned sum) { return sum + (x > y ? x - y : y - x); }

PYLINK_DEVICE_INLINE unsigned long long __pylink_join(unsigned high, unsigned low) {
  return (unsigned long long)high << 32 | low;
}
PYLINK_DEVICE_INLINE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __pylink_join(high, low) << shift % 32 >> 32;
}
PYLINK_DEVICE_INLINE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __pylink_join(high, low) >> shift % 32;
}
PYLINK_DEVICE_INLINE unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_l(low, high, shift) : low;
}
PYLINK_DEVICE_INLINE unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_r(low, high, shift) : high;
}
PYLINK_DEVICE_INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int byte = 0; byte < 4; byte++)
    result |= (__pylink_join(high, low) >> 8 * (selector >> 4 * byte & 7) & 0xff) << 8 * byte;
  return result;
}

#define PYLINK_BIT_FIELDS(T, bits)                                                                 \
  PYLINK_DEVICE_INLINE T __bitextract_u##bits(T x, unsigned start, unsigned width) {               \
    return x >> start % bits & ((static_cast<T>(1) << width % bits) - 1);                          \
  }                                                                                                \
  PYLINK_DEVICE_INLINE T __bitinsert_u##bits(T x, T field, unsigned start, unsigned width) {       \
    return x ^ (__bitextract_u##bits(x >> start % bits ^ field, 0, width) << start % bits);        \
  }
// These are HIP's.
PYLINK_BIT_FIELDS(unsigned, 32) PYLINK_BIT_FIELDS(__UINT64_TYPE__, 64)
#undef PYLINK_BIT_FIELDS

// The position of the `offset`th set bit from `base` on, which counts downwards if it is negative.
PYLINK_DEVICE_INLINE unsigned __fns(unsigned mask, unsigned base, int offset) {
  if (!offset) return mask >> base & 1 ? base : ~0u;
  for (int step = offset < 0 ? -1 : 1; base < 32; base += step)
    if (mask >> base & 1 && !(offset -= step)) return base;
  return ~0u;
}

#define PYLINK_DOT_PRODUCTS(T, Bytes, Shorts)                                                                  \
  PYLINK_DEVICE_INLINE T __dp4a(Bytes x, Bytes y, T sum) {                                                     \
    return unsigned(sum) + x.x * y.x + x.y * y.y + x.z * y.z + x.w * y.w;                                      \
  }                                                                                                            \
  PYLINK_DEVICE_INLINE T __dp2a_lo(Shorts x, Bytes y, T sum) { return unsigned(sum) + x.x * y.x + x.y * y.y; } \
  PYLINK_DEVICE_INLINE T __dp2a_hi(Shorts x, Bytes y, T sum) { return unsigned(sum) + x.x * y.z + x.y * y.w; } \
  PYLINK_PACKED(T, __dp4a, Bytes, Bytes)                                                                       \
  PYLINK_PACKED(T, __dp2a_lo, Shorts, Bytes)                                                                   \
  PYLINK_PACKED(T, __dp2a_hi, Shorts, Bytes)
#define PYLINK_PACKED(T, name, First, Second)                                      \
  PYLINK_DEVICE_INLINE T name(T x, T y, T sum) {                                   \
    return name(__builtin_bit_cast(First, x), __builtin_bit_cast(Second, y), sum); \
  }
PYLINK_DOT_PRODUCTS(int, char4, short2) PYLINK_DOT_PRODUCTS(unsigned, uchar4, ushort2)
#undef PYLINK_DOT_PRODUCTS
#undef PYLINK_PACKED

PYLINK_DEVICE_INLINE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
PYLINK_DEVICE_INLINE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
PYLINK_DEVICE_INLINE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
PYLINK_DEVICE_INLINE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
PYLINK_DEVICE_INLINE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
PYLINK_DEVICE_INLINE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
PYLINK_DEVICE_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
PYLINK_DEVICE_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
PYLINK_DEVICE_INLINE double __hiloint2double(int high, int low) {
  return __longlong_as_double(__pylink_join(high, low));
}

// Of a number and a NaN these give the number, as fmin and fmax do.
#define PYLINK_MIN_MAX(T, prefix)                                                  \
  PYLINK_DEVICE_INLINE T prefix##min(T a, T b) { return b < a || a != a ? b : a; } \
  PYLINK_DEVICE_INLINE T prefix##max(T a, T b) { return a < b || a != a ? b : a; }

PYLINK_MIN_MAX(int, )
PYLINK_MIN_MAX(long, ) PYLINK_MIN_MAX(long long, ) PYLINK_MIN_MAX(float, ) PYLINK_MIN_MAX(double, )
    PYLINK_MIN_MAX(unsigned, ) PYLINK_MIN_MAX(unsigned long, ) PYLINK_MIN_MAX(unsigned long long, )
        PYLINK_MIN_MAX(unsigned, u) PYLINK_MIN_MAX(long long, ll) PYLINK_MIN_MAX(unsigned long long, ull)
#undef PYLINK_MIN_MAX

    // For two numbers of different types, and for host code. Any other function of these names is a better match.
    template <bool, class T>
    struct __pylink_only_if {};
template <class T>
struct __pylink_only_if<true, T> {
  using Type = T;
};
template <class A, class B>
using __pylink_common_number =
    typename __pylink_only_if<(__is_arithmetic(A) || __is_enum(A)) && (__is_arithmetic(B) || __is_enum(B)),
                              decltype(A() + B())>::Type;

template <class A, class B, class T = __pylink_common_number<A, B>>
__host__ __device__ T min(A a, B b) {
  return T(b) < T(a) || a != a ? T(b) : T(a);
}
template <class A, class B, class T = __pylink_common_number<A, B>>
__host__ __device__ T max(A a, B b) {
  return T(a) < T(b) || a != a ? T(b) : T(a);
}
