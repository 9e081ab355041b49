/* What differs between processors: their features, the floating-point mode, and spinning.
 */
#include "runtime/internal.h"

#if defined(__x86_64__) || defined(_M_X64)

#include <xmmintrin.h>

enum {
    MXCSR_FLAGS = 0x003f,
    MXCSR_NO_DENORMALS = 0x8040, /* flush results to zero, and read operands as zero */
    XCR0_YMM = 0x06,
    XCR0_ZMM = 0xe6,
    CPUID_AVX_VNNI = 1 << 4,
    CPUID_AVX512_VNNI = 1 << 11,
};

/* MSVC has no names for these bits. The first has SSE3, SSSE3, FMA, CMPXCHG16B, SSE4.1, SSE4.2,
 * MOVBE, POPCNT, OSXSAVE, AVX and F16C. */
static const unsigned cpuid_before_avx2 = 0x38d83201;
static const unsigned cpuid_avx2_and_bmi = 0x128, cpuid_lahf_and_lzcnt = 0x21;
static const unsigned cpuid_avx512 = 0xd0030000; /* F, DQ, CD, BW and VL */

typedef struct {
    unsigned eax, ebx, ecx, edx;
} cpuid_leaf;

/* A leaf that the CPU lacks is all zeros. XCR0 lists the registers that the operating system saves
 * on a context switch. */
#ifdef _MSC_VER

#include <intrin.h>

static cpuid_leaf read_cpuid(unsigned number, unsigned subleaf) {
    int last[4], words[4] = {0};
    __cpuid(last, (int)(number & 0x80000000));
    if (number <= (unsigned)last[0]) __cpuidex(words, (int)number, (int)subleaf);
    return (cpuid_leaf){words[0], words[1], words[2], words[3]};
}

static unsigned read_xcr0(void) {
    return (unsigned)_xgetbv(0);
}

#else

#include <cpuid.h>

static cpuid_leaf read_cpuid(unsigned number, unsigned subleaf) {
    cpuid_leaf leaf = {0};
    __get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

static unsigned read_xcr0(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

#endif

static bool has_all_bits(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

KT_RT_COLD kt_rt_features kt_rt_host_features(void) {
    if (!has_all_bits(read_cpuid(1, 0).ecx, cpuid_before_avx2)) return 0;

    unsigned saved = read_xcr0();
    cpuid_leaf extended = read_cpuid(7, 0);
    if (!has_all_bits(saved, XCR0_YMM) || !has_all_bits(extended.ebx, cpuid_avx2_and_bmi) ||
        !has_all_bits(read_cpuid(0x80000001, 0).ecx, cpuid_lahf_and_lzcnt))
        return 0;

    kt_rt_features found = KT_RT_AVX2;
    unsigned last_subleaf = extended.eax;
    if (last_subleaf >= 1 && (read_cpuid(7, 1).eax & CPUID_AVX_VNNI)) found |= KT_RT_AVX_VNNI;
    if (!has_all_bits(saved, XCR0_ZMM) || !has_all_bits(extended.ebx, cpuid_avx512)) return found;
    return found | KT_RT_AVX512 | (extended.ecx & CPUID_AVX512_VNNI ? KT_RT_AVX512_VNNI : 0);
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

static kt_rt_features arm_features(bool has_dot, bool has_i8mm) {
    return (has_dot ? KT_RT_NEON_DOT : 0) | (has_i8mm ? KT_RT_NEON_I8MM : 0);
}

/* Only the operating system may read the registers that list the features. */
#if defined(__linux__) && !defined(KT_RT_NO_OS)

#include <sys/auxv.h>

static kt_rt_features reported_features(void) {
    enum { DOT_IN_HWCAP = 1 << 20, I8MM_IN_HWCAP2 = 1 << 13 };
    return arm_features(getauxval(AT_HWCAP) & DOT_IN_HWCAP, getauxval(AT_HWCAP2) & I8MM_IN_HWCAP2);
}

#elif defined(__APPLE__) && !defined(KT_RT_NO_OS)

/* Its header does not compile as strict POSIX. */
int sysctlbyname(const char *name, void *value, size_t *size, void *new_value, size_t new_size);

static bool is_reported(const char *name) {
    int value = 0;
    return sysctlbyname(name, &value, &(size_t){sizeof value}, NULL, 0) == 0 && value;
}

static kt_rt_features reported_features(void) {
    return arm_features(is_reported("hw.optional.arm.FEAT_DotProd"),
                        is_reported("hw.optional.arm.FEAT_I8MM"));
}

#elif defined(_WIN32) && !defined(KT_RT_NO_OS)

__declspec(dllimport) int IsProcessorFeaturePresent(unsigned long feature);

static kt_rt_features reported_features(void) {
    enum { ARM_V82_DP = 43, ARM_V82_I8MM = 66 };
    return arm_features(IsProcessorFeaturePresent(ARM_V82_DP),
                        IsProcessorFeaturePresent(ARM_V82_I8MM));
}

#else

static kt_rt_features reported_features(void) {
    return arm_features(false, false);
}

#endif

/* The CPU also has whatever this file was compiled for. */
kt_rt_features kt_rt_host_features(void) {
    kt_rt_features found = reported_features();
#ifdef __ARM_FEATURE_DOTPROD
    found |= KT_RT_NEON_DOT;
#endif
#ifdef __ARM_FEATURE_MATMUL_INT8
    found |= KT_RT_NEON_I8MM;
#endif
    return found;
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

kt_rt_features kt_rt_host_features(void) {
    return 0;
}

void kt_rt_pause(void) {
}

#if defined(__arm__) && defined(__ARM_FP)

enum { FPSCR_FLUSH_TO_ZERO = 1 << 24, FPSCR_CONTROLS = 0xf << 22 };

static uint32_t read_fpscr(void) {
    uint32_t bits;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(bits));
    return bits;
}

kt_rt_float_mode kt_rt_get_float_mode(void) {
    return read_fpscr() & FPSCR_CONTROLS;
}

void kt_rt_set_float_mode(kt_rt_float_mode mode) {
    uint32_t present = read_fpscr(), wanted = (uint32_t)mode | (present & ~FPSCR_CONTROLS);
    if (wanted != present) __asm__ volatile("vmsr fpscr, %0" : : "r"(wanted));
}

kt_rt_float_mode kt_rt_without_denormals(kt_rt_float_mode mode) {
    return mode | FPSCR_FLUSH_TO_ZERO;
}

#else

/* Standard C knows only the direction of rounding. RISC-V and WebAssembly have nothing more. */
#include <fenv.h>

kt_rt_float_mode kt_rt_get_float_mode(void) {
    return (kt_rt_float_mode)fegetround();
}

void kt_rt_set_float_mode(kt_rt_float_mode mode) {
    fesetround((int)mode);
}

kt_rt_float_mode kt_rt_without_denormals(kt_rt_float_mode mode) {
    return mode;
}

#endif
#endif
