#include "codegen/byte_products.h"

static unsigned byte_count(cg_value vector) {
    return cg_lanes(vector) * LLVMGetIntTypeWidth(cg_element_type(vector)) / 8;
}

static cg_value as_lanes_of(codegen *cg, cg_value vector, unsigned bits) {
    LLVMTypeRef type = cg_vector_type(cg_int_type(cg, bits), 8 * byte_count(vector) / bits);
    return LLVMBuildBitCast(cg->builder, vector, type, "");
}

/* Calls the form of an x86 instruction that has the operands' width: 16, 32 or 64 bytes. NULL if
 * the CPU has none such. */
static cg_value call_x86(codegen *cg, const char *const names[3], cg_values operands) {
    unsigned bytes = byte_count(*operands.items);
    if (cg->target->architecture != ARCHITECTURE_X86_64 || bytes < 16 ||
        bytes > register_bytes(cg->target))
        return NULL;
    /* Versions of LLVM disagree on whether bytes are passed as such or as words. */
    cg_value function = cg_declare_intrinsic(cg, names[bytes / 32], NULL, 0), arguments[3];
    for (unsigned i = 0; i < operands.count; i++)
        arguments[i] = LLVMBuildBitCast(cg->builder, operands.items[i],
                                        LLVMTypeOf(LLVMGetParam(function, i)), "");
    return cg_call(cg, function, (cg_values){operands.count, arguments});
}

/* The same for a NEON instruction of 8 or 16 bytes, whose result has 32-bit lanes. */
static cg_value call_neon(codegen *cg, const char *name, cg_values operands) {
    unsigned bytes = byte_count(*operands.items);
    architecture family = cg->target->architecture;
    if ((family != ARCHITECTURE_AARCH64 && family != ARCHITECTURE_ARMV7) ||
        (bytes != 8 && bytes != 16))
        return NULL;
    LLVMTypeRef types[] = {cg_vector_type(cg_int_type(cg, 32), bytes / 4),
                           LLVMTypeOf(operands.items[operands.count - 1])};
    return cg_call(cg, cg_declare_intrinsic(cg, name, types, 2), operands);
}

static cg_value add_neighbours(codegen *cg, cg_value x) {
    unsigned lanes = cg_lanes(x) / 2;
    return cg_add(cg, cg_shuffle(cg, x, NULL, lanes, 0, 2), cg_shuffle(cg, x, NULL, lanes, 1, 2));
}

/* Adds each two neighbouring 16-bit lanes in 32 bits. */
static cg_value widen_neighbours(codegen *cg, cg_value x) {
    bool is_armv7 = cg->target->architecture == ARCHITECTURE_ARMV7;
    cg_value native =
        call_neon(cg, is_armv7 ? "llvm.arm.neon.vpaddls" : "llvm.aarch64.neon.saddlp", VALUES(x));
    return native ? native : add_neighbours(cg, cg_resize_int(cg, x, cg_int_type(cg, 32), true));
}

/* Multiplies 16-bit lanes, and adds each two neighbours in 32 bits. Every product fits in 16. */
static cg_value add_neighbouring_products(codegen *cg, cg_value a, cg_value b) {
    static const char *const pmaddwd[] = {"llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd",
                                          "llvm.x86.avx512.pmaddw.d.512"};
    cg_value native = call_x86(cg, pmaddwd, VALUES(a, b));
    if (native) return native;
    if (cg->target->architecture == ARCHITECTURE_WASM32 && byte_count(a) == 16)
        return cg_call(cg, cg_declare_intrinsic(cg, "llvm.wasm.dot", NULL, 0), VALUES(a, b));
    return widen_neighbours(cg, cg_mul(cg, a, b));
}

/* The even or the odd bytes, each widened where it lies. */
static cg_value every_other(codegen *cg, byte_vector x, bool odd) {
    cg_value pairs = as_lanes_of(cg, x.bytes, 16), eight = cg_int_like(pairs, 8);
    if (!odd && !x.is_signed) return cg_binary(cg, LLVMAnd, pairs, cg_int_like(pairs, UINT8_MAX));
    if (!odd) pairs = cg_binary(cg, LLVMShl, pairs, eight);
    return cg_binary(cg, x.is_signed ? LLVMAShr : LLVMLShr, pairs, eight);
}

/* The even bytes in the low half, and the odd ones in the high half. LLVM would make two registers
 * of a plain shuffle. */
static cg_value evens_then_odds(codegen *cg, cg_value bytes) {
    LLVMTypeRef type = LLVMTypeOf(bytes), byte = cg_element_type(bytes);
    cg_value order = cg_shuffle(cg, cg_ramp(byte, 8, 0, 2), cg_ramp(byte, 8, 1, 2), 16, 0, 1);
    return cg_call(cg, cg_declare_intrinsic(cg, "llvm.aarch64.neon.tbl1", &type, 1),
                   VALUES(bytes, order));
}

/* NULL unless NEON's smull takes these bytes, which widens them as it multiplies. */
static cg_value add_long_products(codegen *cg, cg_value sums, byte_vector a, byte_vector b,
                                  int64_t largest) {
    if (cg->target->architecture != ARCHITECTURE_AARCH64 || !a.is_signed ||
        byte_count(a.bytes) != 16)
        return NULL;
    cg_value factors[] = {evens_then_odds(cg, a.bytes), evens_then_odds(cg, b.bytes)}, products[2];
    for (int odd = 0; odd < 2; odd++) {
        cg_value wide[2];
        for (int side = 0; side < 2; side++)
            wide[side] = cg_resize_int(cg, cg_shuffle(cg, factors[side], NULL, 8, 8 * odd, 1),
                                       cg_int_type(cg, 16), true);
        products[odd] = cg_mul(cg, wide[0], wide[1]);
    }
    if (byte_method(cg->target, largest) == BYTES_IN_PAIRS)
        return cg_add(cg, sums, widen_neighbours(cg, cg_add(cg, products[0], products[1])));
    sums = cg_add(cg, sums, widen_neighbours(cg, products[0]));
    return cg_add(cg, sums, widen_neighbours(cg, products[1]));
}

/* In the rest, `b` is signed. */

/* NULL unless the CPU adds two products in 16 bits, and these cannot saturate there. */
static cg_value sums_of_pairs(codegen *cg, byte_vector a, byte_vector b, int64_t largest) {
    static const char *const pmaddubsw[] = {"llvm.x86.ssse3.pmadd.ub.sw.128",
                                            "llvm.x86.avx2.pmadd.ub.sw",
                                            "llvm.x86.avx512.pmaddubs.w.512"};
    if (a.is_signed || byte_method(cg->target, largest) != BYTES_IN_PAIRS) return NULL;
    return call_x86(cg, pmaddubsw, VALUES(a.bytes, b.bytes));
}

/* What vpdpbusd does, for the levels that test its tiles on CPUs without it. */
static cg_value spell_out_fours(codegen *cg, cg_value sums, cg_value unsigned_bytes,
                                cg_value signed_bytes) {
    LLVMTypeRef word = cg_int_type(cg, 32);
    cg_value products = cg_mul(cg, cg_resize_int(cg, unsigned_bytes, word, false),
                               cg_resize_int(cg, signed_bytes, word, true));
    return cg_add(cg, sums, add_neighbours(cg, add_neighbours(cg, products)));
}

/* sdot can repeat one lane of its last operand. The fence keeps LLVM from loading that word with
 * ld1r, which takes a vector unit and an address of its own. */
static cg_value as_one_lane(codegen *cg, byte_vector x) {
    if (!x.is_broadcast || byte_count(x.bytes) != 16) return x.bytes;
    LLVMTypeRef f32 = cg_register_type(cg, KT_F32);
    cg_value first = cg_i32(cg, 0);
    cg_value word = LLVMBuildExtractElement(cg->builder, as_lanes_of(cg, x.bytes, 32), first, "");
    cg_value words = LLVMBuildInsertElement(cg->builder, LLVMGetPoison(LLVMVectorType(f32, 4)),
                                            cg_convert(cg, LLVMBitCast, word, f32), first, "");
    words = cg_intrinsic(cg, "llvm.arithmetic.fence", VALUES(words));
    words = cg_convert(cg, LLVMBitCast, words, cg_int_type(cg, 32));
    return as_lanes_of(cg, cg_shuffle(cg, words, NULL, 4, 0, 0), 8);
}

static cg_value call_neon_dot(codegen *cg, cg_value sums, byte_vector a, byte_vector b) {
    if (a.is_signed && a.is_broadcast && !b.is_broadcast) return call_neon_dot(cg, sums, b, a);
    return call_neon(cg, a.is_signed ? "llvm.aarch64.neon.sdot" : "llvm.aarch64.neon.usdot",
                     VALUES(sums, as_one_lane(cg, a), as_one_lane(cg, b)));
}

/* NULL unless the CPU does it all in one instruction. */
static cg_value add_fours(codegen *cg, cg_value sums, byte_vector a, byte_vector b) {
    static const char *const vpdpbusd[] = {"llvm.x86.avx512.vpdpbusd.128",
                                           "llvm.x86.avx512.vpdpbusd.256",
                                           "llvm.x86.avx512.vpdpbusd.512"};
    const target *cpu = cg->target;
    if (cpu->bytes != BYTES_BY_FOURS ||
        cpu->signs == (a.is_signed ? SIGNED_BY_UNSIGNED : SIGNED_BY_SIGNED))
        return NULL;
    if (cpu->features & KT_RT_NEON_DOT) return call_neon_dot(cg, sums, a, b);
    if (cpu->features & (KT_RT_AVX_VNNI | KT_RT_AVX512_VNNI))
        return call_x86(cg, vpdpbusd, VALUES(sums, a.bytes, b.bytes));
    return spell_out_fours(cg, sums, a.bytes, b.bytes);
}

/* The even or the odd bytes of a word, as its two halves. */
static cg_value halves_of(codegen *cg, byte_vector x, bool odd) {
    cg_value word = LLVMBuildBitCast(cg->builder, x.bytes, cg_int_type(cg, 32), "");
    if (odd) word = cg_intrinsic(cg, "llvm.fshr", VALUES(word, word, cg_i32(cg, 8)));
    const char *name = x.is_signed ? "llvm.arm.sxtb16" : "llvm.arm.uxtb16";
    return cg_call(cg, cg_declare_intrinsic(cg, name, NULL, 0), VALUES(word));
}

/* With the DSP instructions of a Cortex-M, whose one lane is an ordinary register. */
static cg_value add_in_word(codegen *cg, cg_value sum, byte_vector a, byte_vector b) {
    for (int odd = 0; odd < 2; odd++) {
        cg_value left = halves_of(cg, a, odd), right = halves_of(cg, b, odd);
        sum = cg_call(cg, cg_declare_intrinsic(cg, "llvm.arm.smlad", NULL, 0),
                      VALUES(left, right, sum));
    }
    return sum;
}

cg_value cg_short_sums(codegen *cg, unsigned lanes, int64_t terms, int64_t largest) {
    unsigned bytes = lanes * BYTES_IN_A_LANE;
    if (cg->target->bytes != BYTES_IN_PAIRS || bytes < 16 || bytes > register_bytes(cg->target) ||
        terms / 2 * largest > INT16_MAX)
        return NULL;
    return LLVMConstNull(LLVMVectorType(cg_int_type(cg, 16), 2 * lanes));
}

static bool are_short(cg_value sums) {
    return LLVMGetIntTypeWidth(cg_element_type(sums)) == 16;
}

cg_value cg_widen_sums(codegen *cg, cg_value sums) {
    return are_short(sums) ? add_neighbouring_products(cg, sums, cg_int_like(sums, 1)) : sums;
}

cg_value cg_add_byte_products(codegen *cg, cg_value sums, byte_vector a, byte_vector b,
                              int64_t largest) {
    if (!has_vectors(cg->target)) return add_in_word(cg, sums, a, b);
    if (!b.is_signed) return cg_add_byte_products(cg, sums, b, a, largest);
    cg_value total = add_fours(cg, sums, a, b);
    if (!total) total = add_long_products(cg, sums, a, b, largest);
    if (total) return total;
    cg_value pairs = sums_of_pairs(cg, a, b, largest);
    if (pairs) return cg_add(cg, sums, are_short(sums) ? pairs : cg_widen_sums(cg, pairs));
    for (int odd = 0; odd < 2; odd++)
        sums =
            cg_add(cg, sums,
                   add_neighbouring_products(cg, every_other(cg, a, odd), every_other(cg, b, odd)));
    return sums;
}
