// Vectors, halves, the math library, intrinsics and atomics.
#include "check.h"
#ifdef __CUDACC__
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define COMPLEX(name) cu##name
#else
#include <hip/hip_bf16.h>
#include <hip/hip_complex.h>
#include <hip/hip_fp16.h>
#define COMPLEX(name) hip##name
#endif
#include <limits.h>

static_assert(sizeof(float3) == 12 && alignof(float3) == 4 && alignof(float4) == 16 && alignof(double2) == 16, "");
static_assert(alignof(uchar4) == 4 && alignof(short4) == 8 && alignof(int2) == 8 && sizeof(ulonglong4) == 32, "");

__global__ void vectors(float4 given, uchar4 bytes) {
  uint3 place = threadIdx;
  int2 pair = make_int2(place.x, -2);
  CHECK(given.w == 4 && bytes.z == 255 && pair.y == -2 && make_char1(-1).x < 0);
#ifndef __CUDACC__
  given += 2 * given - make_float4(1, 1, 1, 1) / 2;
  if (given != make_float4(2.5, 5.5, 8.5, 11.5) || (-pair << 1) % 3 != make_int2(0, 1)) CHECK(false);
#endif
}

__global__ void __maxnreg__(64) integers(int one) {
  unsigned bits = 0x00f00130 * one;
  CHECK(__popc(bits) == 7 && __popcll(-one) == 64 && __clz(bits) == 8 && __clz(one - 1) == 32 && __clzll(one) == 63);
  CHECK(__ffs(bits) == 5 && __ffs(one - 1) == 0 && __ffsll((long long)one << 40) == 41);
  CHECK(__brev(bits) == 0x0c800f00 && __brevll(one) == 1ull << 63 && __fns(bits, 5, 2) == 8 && __fns(bits, 7, -2) == 4);
  CHECK(__mul24(0x7f800000 + one, 2) == -16777214 && __umul24(0x1000003 * one, 5) == 15);
  CHECK(__mulhi(-one, 5) == -1 && __umulhi(-one, 5) == 4 && __mul64hi(-one, 5) == -1 && __umul64hi(-one, 5) == 4);
  CHECK(__hadd(INT_MAX * one, INT_MAX - 1) == INT_MAX - 1 && __rhadd(-one, -2) == -1 && __urhadd(-one, -2) == ~0u);
  CHECK(__sad(-one, 4, 10) == 15 && __usad(one, 4, 10) == 13);
  CHECK(__byte_perm(0x33221100 * one, 0x77665544, 0x0572) == 0x00557722);
  CHECK(__funnelshift_l(0xf0000000, one, 36) == 0x1f && __funnelshift_r(0x10, one, 4) == 0x10000001);
  CHECK(__funnelshift_lc(7, one, 40) == 7 && __funnelshift_rc(7, one, 40) == 1);
  CHECK(__dp4a(0x01ff0203 * one, 0x02020202, 1) == 11 && __dp4a(0x01ff0203u * one, 0x02020202u, 1u) == 523 &&
        __dp2a_lo(-0xfffd * one, 0x05040302, 1) == 4 && __dp2a_hi(0xffff0003u * one, 0x05040302u, 1u) == 327688 &&
        __nv_bswap32(one) == 1 << 24 && __tanhf(one - 1) == 0);
  CHECK(min(-one, 2u) == 2 && max(1.5f * one, 2.5) == 2.5 && llabs(-one) == 1 && umin(one, -1) == 1);
  CHECK(__float_as_uint(one) == 0x3f800000 && __int_as_float(0x40000000 * one) == 2);
  CHECK(__double2hiint(one) == 0x3ff00000 && __hiloint2double(0x40000000, one - 1) == 2);
}

__global__ void rounding(float one) {
  const float step = 0x1p-23f, tiny = 0x1p-30f;
  CHECK(__fadd_ru(one, tiny) == 1 + step && __fadd_rn(one, tiny) == 1 && __fsub_rd(-one, tiny) == -1 - step);
  CHECK(__fmul_ru(one + step, one + step) == 1 + 3 * step && __fmul_rz(one + step, one + step) == 1 + 2 * step);
  CHECK(__fmaf_ru(one, one, tiny) == 1 + step && __fma_rd(one, one, -0x1p-80) == 1 - 0x1p-53);
  CHECK(__dadd_ru(one, 0x1p-80) == 1 + 0x1p-52 && __fadd_rn(__fmul_rn(one + step, one - step), -1) == 0);
#ifndef __AMDGCN__
  CHECK(__fdiv_ru(one, 3) - __frcp_rd(3 * one) == 0x1p-25f && __fsqrt_ru(2 * one) - __fsqrt_rz(2 * one) == step);
  CHECK(__ddiv_ru(one, 3) - __drcp_rz(3 * one) == 0x1p-54 && __dsqrt_ru(2 * one) - __dsqrt_rd(2 * one) == 0x1p-52);
#endif
  CHECK(__float2int_rn(2.5f * one) == 2 && __float2int_ru(2.1f * one) == 3 && __float2int_rd(-0.1f * one) == -1);
  CHECK(__float2int_rz(1e20f * one) == INT_MAX && __float2uint_rn(-one) == 0 && __float2int_rn(one * NAN) == 0);
  CHECK(__double2ll_rd(-1e30 * one) == LLONG_MIN && __double2ull_ru(1e30 * one) == ULLONG_MAX);
  CHECK(__int2float_ru(opaque(16777217)) == 16777218 && __int2float_rz(opaque(INT_MAX)) == 2147483520.f);
  CHECK(__ull2float_rd(opaque(ULLONG_MAX)) == 0x1.fffffep63f &&
        __ll2double_rz(opaque(LLONG_MIN + 1)) == -0x1.fffffffffffffp62);
  CHECK(__double2float_ru(one + 1e-12) == 1 + step && __double2float_rz(1e300 * one) == 0x1.fffffep127f);
  CHECK(__saturatef(2 * one) == 1 && __saturatef(one * NAN) == 0 && __frsqrt_rn(4 * one) == 0.5f);
}

// The expected values are to 17 digits.
#define BOTH(name, x, expected) NEAR(name(x * one), expected, 1e-13), NEAR(name##f(x * one), expected, 3e-6)
__global__ void functions(double one) {
  BOTH(sin, 1, 0.8414709848078965), BOTH(tanh, 0.5, 0.46211715726000974), BOTH(exp10, 0.5, 3.1622776601683795);
  BOTH(log1p, 0.5, 0.4054651081081644), BOTH(tgamma, 4.5, 11.631728396567448), BOTH(erfc, 2, 0.004677734981047266);
  BOTH(rsqrt, 2, 0.7071067811865476), BOTH(rcbrt, 27, 1 / 3.), BOTH(sinpi, 100.25, 0.7071067811865476);
  BOTH(cospi, -2.75, -0.7071067811865476), BOTH(erfinv, 0.5, 0.4769362762044699),
      BOTH(erfinv, -0.75, -0.8134198475976185);
  BOTH(erfcinv, 1.5, -0.4769362762044699), BOTH(erfcinv, 1e-10, 4.572824967389486), BOTH(erfcx, 2, 0.2553956763105057);
  BOTH(erfcx, 30, 0.018795888861416751), BOTH(normcdf, -1, 0.15865525393145707),
      BOTH(normcdfinv, 0.875, 1.1503493803760079);
  BOTH(cyl_bessel_i0, 2, 2.2795853023360673), BOTH(cyl_bessel_i1, -2, -1.5906368546373291);
  NEAR(j0(one), 0.7651976865579666, 1e-7), NEAR(y1f(one), -0.7812128213002887, 3e-6);
  CHECK(sinpi(3 * one) == 0 && cospif(1.5f * one) == 0 && erfinv(one) == INFINITY && isnan(erfcinv(3 * one)));
  NEAR(norm3df(one, 2, 2), 3, 1e-6), NEAR(rnorm4d(one, 1, 1, 1), 0.5, 1e-14), NEAR(rhypot(3 * one, 4.), 0.2, 1e-14);
  NEAR(__expf(one), 2.7182818, 1e-5), NEAR(__logf(2 * one), 0.6931472, 1e-5), NEAR(__powf(2, 3 * one), 8, 1e-5);
  NEAR(__fdividef(one, 3), 1 / 3., 1e-6), NEAR(__tanf(one), 1.5574077, 1e-5), NEAR(powf(2, 0.5 * one), 1.4142135, 1e-6);
  float sine, cosine, whole;
  int exponent, quotient;
  sincosf(one, &sine, &cosine), NEAR(sine / cosine, 1.5574077, 1e-6);
  CHECK(frexp(48 * one, &exponent) == 0.75 && exponent == 6 && modff(-2.25f * one, &whole) == -0.25f && whole == -2);
  CHECK(remquo(-29 * one, 6., &quotient) == 1 && quotient == -5 && fmod(0x1p70 * one, 3.) == 1);
  CHECK(lround(2.5 * one) == 3 && llrintf(2.5f * one) == 2 && ilogb(48 * one) == 5 && scalbnf(one, 4) == 16);
  CHECK(ldexp(one, -1074) == 0x1p-1074 && isinf(one / 0) && signbit(-one) && isnan(nanf("")) && fminf(NAN, one) == 1);
}

__device__ __half2 pair_total;
__device__ __half totals[2];
__global__ void halves() {
  // Every finite half and its next, and the floats around the middle between them.
  unsigned short bits = blockIdx.x * blockDim.x + threadIdx.x;
  if (bits < 0x7bff) {
    float low = __half2float(__ushort_as_half(bits)), high = __half2float(__ushort_as_half(bits + 1)),
          tie = (low + high) / 2;
    CHECK(low == ldexpf((bits & 0x3ff) + (bits > 0x3ff ? 1024 : 0), max(bits >> 10, 1) - 25) &&
          __half_as_ushort(__float2half(tie)) == bits + bits % 2 &&
          __half2float(__float2half(nextafterf(tie, 0))) == low &&
          __half2float(__double2half(tie * (1 + 1e-12))) == high && __half2float(__float2half_rz(-tie)) == -low &&
          __half2float(__float2half_ru(tie)) == high && __half2float(__float2half_rd(-tie)) == -high);
  }
  if (bits < 100) atomicAdd(&totals[1], __half(2)), atomicAdd(&pair_total, __floats2half2_rn(1, -0.5f));
}

__global__ void half_arithmetic(__half three, __half2 pair) {
  __half x = three * three + __half(0.5f);
  x -= __half(1), x++;
  CHECK(float(x) == 9.5f && x > three && -x < three && __half2int_rn(x) == 10 && __half2int_rd(x) == 9);
  CHECK(__half2float(__hadd(__half(2048), three)) == 2052 && __half_as_ushort(__hdiv(__half(1), three)) == 0x3555);
  CHECK(__hisinf(__float2half(opaque(65520.f))) == 1 && __hisnan(__float2half(opaque(NAN))));
  CHECK(float(__hfma(three, three, three)) == 12 && float(hsqrt(three * three)) == 3 && float(__hmul_sat(x, x)) == 1);
  CHECK(float(__int2half_rz(opaque(4099))) == 4096 && float(__hmax(x, three)) == 9.5f && float(__habs(-x)) == 9.5f);
#ifndef __NVCC__
  _Float16 native = opaque(0.1);
  if (float(native * native) != float(__half(0.1) * __half(0.1))) CHECK(false);
#endif
  float2 both = __half22float2(__hfma2(pair, __lowhigh2highlow(pair), pair + pair));
  CHECK(both.x == 4 && both.y == 6 && __hbeq2(pair, pair) && __low2float(__hlt2(pair, __float2half2_rn(1.5f))) == 1);
  CHECK(float(totals[1]) == 200 && float(totals[0]) == 0 && __low2float(pair_total) == 100 &&
        __high2float(pair_total) == -50);
}

// CUDA has no such overload, so programs write their own.
__device__ float atomicMax(float* address, float value) {
  return __int_as_float(atomicMax((int*)address, __float_as_int(value)));
}

__device__ unsigned long long wide;
__device__ double real;
__device__ float largest;
__device__ unsigned short narrow[2];
__global__ void atomics() {
  __shared__ unsigned up, down, flags;
  if (!threadIdx.x) up = down = flags = 0;
  __syncthreads();
  atomicInc_block(&up, 9), atomicDec(&down, 9), atomicOr_block(&flags, 1u << threadIdx.x % 20);
  atomicAdd_system(&wide, 1ull << 33), atomicAdd(&real, 0.25), atomicMax(&largest, threadIdx.x + 0.5f);
  for (unsigned short old = 0, seen; (seen = atomicCAS(&narrow[1], old, (unsigned short)(old + 1))) != old;) old = seen;
  __threadfence_block(), __threadfence(), __threadfence_system();
  __syncthreads();
  CHECK(up == 4 && down == 6 && flags == 0xfffff);
}
__global__ void after_atomics() {
  CHECK(wide == 1ull << 42 && __ldg(&real) == 128 && largest == 63.5f && narrow[1] == 512);
}

__global__ void bfloat16s(__nv_bfloat16 three) {
  CHECK(__bfloat16_as_ushort(three) == 0x4040 && __bfloat162float(three * three + three) == 12 && -three < three);
  CHECK(float(__float2bfloat16(opaque(257.f))) == 256 && float(__float2bfloat16(opaque(259.f))) == 260);
  CHECK(float(__float2bfloat16_ru(opaque(256.5f))) == 258 && float(__double2bfloat16(opaque(257 + 1e-9))) == 258);
  CHECK(float(__ll2bfloat16_rn(opaque((257ll << 54) + 1))) == 0x1.02p62f && __bfloat162int_rz(three) == 3);
  CHECK(float(__int2bfloat16_ru(opaque((1 << 30) + 1))) == 0x1.02p30f);
  CHECK(__hisinf(__float2bfloat16(opaque(3.4e38f))) && __hisnan(__float2bfloat16(opaque(NAN))));
  // 3 * 87 is halfway between two values.
  CHECK(float(__hfma(three, __float2bfloat16(87), __float2bfloat16(1e-30f))) == 262);
  float2 both = __bfloat1622float2(__hmul2(__floats2bfloat162_rn(1, 2), __bfloat162bfloat162(three)));
  CHECK(both.x == 3 && both.y == 6 && float(hsqrt(three * three)) == 3);
}

__global__ void complex_numbers(float2 z) {
  float2 square = COMPLEX(Cmulf)(z, z), huge = make_float2(z.x * 1e30f, z.y * 1e30f);
  CHECK(COMPLEX(Crealf)(square) == -7 && COMPLEX(Cimagf)(COMPLEX(Conjf)(square)) == -24);
  NEAR(COMPLEX(Cabsf)(huge), 5e30, 1e-6);
  NEAR(COMPLEX(Cdivf)(square, huge).y, 4e-30, 1e-6);
  CHECK(COMPLEX(Cabs)(COMPLEX(Csub)(COMPLEX(ComplexFloatToDouble)(z), make_double2(3, 4))) == 0);
}

__global__ void bit_fields(unsigned x) {
#ifdef __CUDACC__
  CHECK(x == 0x12345678);
#else
  CHECK(__bitextract_u32(x, 8, 12) == 0x456 && __bitinsert_u64(x, 0xfab, 28, 8) == 0xab2345678);
#endif
}

__global__ void casts_clamp(float big, float minus_three) {
  CHECK(int(big) == INT_MAX && int(-big) == INT_MIN && unsigned(big) == UINT_MAX && (long long)big == LLONG_MAX);
  CHECK(unsigned(minus_three) == 0 && int(minus_three) == -3 && int(opaque(NAN)) == 0 && int(double(big)) == INT_MAX);
}

int main() {
  bfloat16s<<<1, 1>>>(__float2bfloat16(3));
  complex_numbers<<<1, 1>>>(make_float2(3, 4));
  bit_fields<<<1, 1>>>(0x12345678);
  casts_clamp<<<1, 1>>>(1e20f, -3);
  vectors<<<1, 1>>>(make_float4(1, 2, 3, 4), make_uchar4(0, 0, 255, 0));
  integers<<<1, 1>>>(1);
  rounding<<<1, 1>>>(1);
  functions<<<1, 1>>>(1);
  halves<<<128, 256>>>();
  half_arithmetic<<<1, 1>>>(__float2half(min(3, 4)), __floats2half2_rn(1, 1 / rsqrtf(4)));
  atomics<<<8, 64>>>();
  after_atomics<<<1, 1>>>();
  return report();
}
