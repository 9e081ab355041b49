#include "kernel.h"

#include <criterion/criterion.h>
#include <math.h>

#include "runtime/for_compiler.h"
#include "sinusoids.h"

#define LIBM_FUNCTIONS(X) X(exp) X(expm1) X(log) X(log1p) X(tanh) X(erf) X(sin) X(cos)

size_t libm_calls;

#define X(name)                              \
    static double counted_##name(double x) { \
        libm_calls++;                        \
        return name(x);                      \
    }
LIBM_FUNCTIONS(X)
#undef X

static void emit_loop(codegen *cg, emitter *emit, kt_dtype dtype, unsigned lanes) {
    cg_value function = cg_begin_function(cg, "run", "vpppl");
    LLVMSetLinkage(function, LLVMExternalLinkage);
    LLVMTypeRef element = cg_memory_type(cg, dtype), type = cg_vector_type(element, lanes);
    cg_value steps = cg_binary(cg, LLVMUDiv, LLVMGetParam(function, 3), cg_i64(cg, lanes));
    cg_loop step = cg_for(cg, cg_i64(cg, 0), steps);
    cg_value first = cg_mul(cg, step.index, cg_i64(cg, lanes)), places[3];
    for (unsigned i = 0; i < COUNT_OF(places); i++)
        places[i] = cg_address(cg, element, LLVMGetParam(function, i), first);
    cg_store(cg, emit(cg, cg_load(cg, type, places[1]), cg_load(cg, type, places[2])), places[0]);
    cg_end_for(cg, step);
    LLVMBuildRetVoid(cg->builder);
}

kernel kernel_compile(const target *cpu, emitter *emit, kt_dtype dtype, unsigned lanes) {
    arena memory = {0};
    text *error = SHORT_TEXT(1024);
    machine *m = machine_open(&memory, platform_find(NULL, error), cpu, error);
    cr_assert(m, "%s", text_string(error));
    emit_loop(machine_codegen(m), emit, dtype, lanes);
    bytes object = machine_emit(m, EMIT_OBJECT, error);
    const symbol_binding remembered[] = {{"sin", (uintptr_t)remembered_sin},
                                         {"cos", (uintptr_t)remembered_cos}};
#define X(name) {#name, (uintptr_t)counted_##name},
    const symbol_binding counted[] = {LIBM_FUNCTIONS(X)};
#undef X
    const symbol_binding *libm = dtype == KT_F32 ? remembered : counted;
    size_t bound = dtype == KT_F32 ? COUNT_OF(remembered) : COUNT_OF(counted);
    loaded_code *code = object.data ? code_load(object, libm, bound, error) : NULL;
    uintptr_t address = code ? code_find(code, "run", error) : 0;
    cr_assert(address, "%s", text_string(error));
    machine_close(m);
    arena_free(&memory);
    return (kernel){code, (void (*)(void *, const void *, const void *, int64_t))address};
}

const target *host_target(size_t index) {
    static const char *const names[] = {"neon", "sse2", "avx2", "avx512"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const target *cpu = target_find(names[i]);
        if (cpu && kt_rt_host_has(cpu->features) && index-- == 0) return cpu;
    }
    return NULL;
}
