/* What differs between processors: instruction-set levels, the floating-point mode, and spinning.
 */
#include "runtime/internal.h"

#if defined(__x86_64__)

#include <cpuid.h>
#include <xmmintrin.h>

enum {
    MXCSR_FLAGS = 0x003f,
    MXCSR_NO_DENORMALS = 0x8040, /* flush results to zero, and read operands as zero */
    XCR0_YMM = 0x06,
    XCR0_ZMM = 0xe6
};

typedef struct {
    unsigned eax, ebx, ecx, edx;
} cpuid_leaf;

/* All zeros for a leaf that the CPU lacks. */
static cpuid_leaf read_cpuid(unsigned number) {
    cpuid_leaf leaf = {0};
    __get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

/* The registers that the operating system saves on a context switch. */
static unsigned read_xcr0(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static bool has_all_bits(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* The two levels are x86-64-v3 and x86-64-v4. */
kt_rt_isa kt_rt_host_isa(void) {
    unsigned v2 = bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B;
    unsigned v3 = v2 | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE;
    unsigned v4 = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
    if (!has_all_bits(read_cpuid(1).ecx, v3)) return KT_RT_ISA_BASELINE;

    unsigned saved = read_xcr0();
    unsigned extended = read_cpuid(7).ebx;
    if (!has_all_bits(saved, XCR0_YMM) || !has_all_bits(extended, bit_AVX2 | bit_BMI | bit_BMI2) ||
        !has_all_bits(read_cpuid(0x80000001).ecx, bit_LAHF_LM | bit_LZCNT))
        return KT_RT_ISA_BASELINE;
    return has_all_bits(saved, XCR0_ZMM) && has_all_bits(extended, v4) ? KT_RT_ISA_AVX512
                                                                       : KT_RT_ISA_AVX2;
}

kt_rt_float_mode kt_rt_get_float_mode(void) {
    return _mm_getcsr() & ~(unsigned)MXCSR_FLAGS;
}

/* Writing the register stalls the pipeline, and most threads are in the right mode already. */
void kt_rt_set_float_mode(kt_rt_float_mode mode) {
    unsigned present = _mm_getcsr();
    unsigned wanted = (unsigned)mode | (present & MXCSR_FLAGS);
    if (wanted != present) _mm_setcsr(wanted);
}

kt_rt_float_mode kt_rt_without_denormals(kt_rt_float_mode mode) {
    return mode | MXCSR_NO_DENORMALS;
}

void kt_rt_pause(void) {
    _mm_pause();
}

#elif defined(__aarch64__)

enum { FPCR_FLUSH_TO_ZERO = 1 << 24 };

kt_rt_isa kt_rt_host_isa(void) {
    return KT_RT_ISA_BASELINE;
}

kt_rt_float_mode kt_rt_get_float_mode(void) {
    kt_rt_float_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

void kt_rt_set_float_mode(kt_rt_float_mode mode) {
    if (mode != kt_rt_get_float_mode()) __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

kt_rt_float_mode kt_rt_without_denormals(kt_rt_float_mode mode) {
    return mode | FPCR_FLUSH_TO_ZERO;
}

/* Most cores take no time over `yield`. */
void kt_rt_pause(void) {
    __asm__ volatile("isb");
}

#else
#error "Keratin runs on x86-64 and AArch64"
#endif
