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
static cg_value call_x86(codegen *cg, const char *const names[3], cg_value a, cg_value b) {
    unsigned bytes = byte_count(a);
    if (cg->target->architecture != ARCHITECTURE_X86_64 || bytes < 16 ||
        bytes > 16U << cg->target->isa)
        return NULL;
    return cg_call(cg, cg_declare_intrinsic(cg, names[bytes / 32], NULL, 0), VALUES(a, b));
}

/* Multiplies 16-bit lanes, and adds each two neighbours in 32 bits. Every product fits in 16. */
static cg_value add_neighbouring_products(codegen *cg, cg_value a, cg_value b) {
    static const char *const pmaddwd[] = {"llvm.x86.sse2.pmadd.wd", "llvm.x86.avx2.pmadd.wd",
                                          "llvm.x86.avx512.pmaddw.d.512"};
    cg_value native = call_x86(cg, pmaddwd, a, b);
    if (native) return native;
    cg_value products = cg_resize_int(cg, cg_mul(cg, a, b), cg_int_type(cg, 32), true);
    unsigned lanes = cg_lanes(products) / 2;
    return cg_add(cg, cg_shuffle(cg, products, NULL, lanes, 0, 2),
                  cg_shuffle(cg, products, NULL, lanes, 1, 2));
}

/* The even or the odd bytes, each widened where it lies. */
static cg_value every_other(codegen *cg, byte_vector x, bool odd) {
    cg_value pairs = as_lanes_of(cg, x.bytes, 16), eight = cg_int_like(pairs, 8);
    if (!odd && !x.is_signed) return cg_binary(cg, LLVMAnd, pairs, cg_int_like(pairs, UINT8_MAX));
    if (!odd) pairs = cg_binary(cg, LLVMShl, pairs, eight);
    return cg_binary(cg, x.is_signed ? LLVMAShr : LLVMLShr, pairs, eight);
}

/* NULL unless the CPU adds two products in 16 bits, and these cannot saturate there. */
static cg_value sums_of_pairs(codegen *cg, byte_vector a, byte_vector b, int64_t largest) {
    static const char *const pmaddubsw[] = {"llvm.x86.ssse3.pmadd.ub.sw.128",
                                            "llvm.x86.avx2.pmadd.ub.sw",
                                            "llvm.x86.avx512.pmaddubs.w.512"};
    if (a.is_signed == b.is_signed || byte_method(cg->target, largest) != BYTES_IN_PAIRS)
        return NULL;
    return call_x86(cg, pmaddubsw, a.is_signed ? b.bytes : a.bytes,
                    a.is_signed ? a.bytes : b.bytes);
}

cg_value cg_add_byte_products(codegen *cg, cg_value sums, byte_vector a, byte_vector b,
                              int64_t largest) {
    cg_value pairs = sums_of_pairs(cg, a, b, largest);
    if (pairs) return cg_add(cg, sums, add_neighbouring_products(cg, pairs, cg_int_like(pairs, 1)));
    for (int odd = 0; odd < 2; odd++)
        sums =
            cg_add(cg, sums,
                   add_neighbouring_products(cg, every_other(cg, a, odd), every_other(cg, b, odd)));
    return sums;
}
