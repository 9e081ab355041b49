/* The case table. A case builds a little graph around one size, `n`:
 *
 *   CASE(reverse_rows, .dtypes = TAKES_ANY) {
 *       return ir_reverse(input(t, KT_SHAPE(3, t->n)), KT_AXES(1));
 *   }
 *
 * That makes the test ops/reverse_rows, which holds the gradients to finite differences and the
 * compiled code to the interpreter. */
#ifndef TESTS_OPS_CASE_H
#define TESTS_OPS_CASE_H

#include "ir/build.h"
#include "tests/support/expect.h"

#define DTYPES_BETWEEN(first, last) ((2U << (last)) - (1U << (first)))
enum {
    TAKES_ANY = DTYPES_BETWEEN(KT_BOOL, KT_F64),
    TAKES_NUMBER = DTYPES_BETWEEN(KT_I8, KT_F64),
    TAKES_FLOAT = DTYPES_BETWEEN(KT_F16, KT_F64),
    TAKES_INTEGER = DTYPES_BETWEEN(KT_I8, KT_U64),
    TAKES_BITS = DTYPES_BETWEEN(KT_BOOL, KT_U64),
    TAKES_U64 = 1U << KT_U64,
    TAKES_F32 = 1U << KT_F32,
    TAKES_WIDE_FLOAT = DTYPES_BETWEEN(KT_F32, KT_F64),
};

/* What an input is filled with. Integers take any value but with FILL_INDEX, since they wrap. */
typedef enum fill {
    FILL_ANY,        /* NaN, infinities, zeros, extremes, and numbers of all magnitudes */
    FILL_EIGHTHS,    /* small multiples of 1/8, whose sums are exact in any order */
    FILL_NON_FINITE, /* the same, with the odd NaN or infinity */
    FILL_FACTORS,    /* small powers of two, whose products are exact in any order */
    FILL_SMOOTH,     /* from -1.5 to 1.5 */
    FILL_POSITIVE,   /* from 0.5 to 2 */
    FILL_INDEX,      /* from -1 to 7, with the odd extreme */
} fill;

/* How near compiled results must be. Any NaN matches any other, and integers match exactly. */
typedef enum match {
    MATCH_BITS,
    MATCH_VALUE, /* either zero will do */
    MATCH_ULPS,  /* the error that the inline maths is allowed */
    MATCH_CLOSE, /* the error of a few dozen roundings */
} match;

enum { MOST_INPUTS = 8, MOST_OUTPUTS = 12 };

/* One build of a case. */
typedef struct trial {
    const struct op_case *of;
    kt_graph *g;
    kt_dtype dtype;
    int variant;
    kt_dim n;
    kt_tensor *const *supplied; /* if set, what `input` returns in place of new placeholders */

    size_t input_count, output_count;
    kt_tensor *inputs[MOST_INPUTS], *outputs[MOST_OUTPUTS];
    fill fills[MOST_INPUTS];
    match match;
} trial;

typedef struct op_case {
    const char *name;
    kt_tensor *(*build)(trial *t);
    unsigned dtypes;
    int variants; /* default: 1 */
    fill fill;
    match match;
    ir_op op;             /* for a builder that several cases share */
    bool has_no_gradient; /* or none that finite differences could confirm */
    bool is_elementwise;  /* so its gradient gives the emitters nothing new */
    bool needs_positive;  /* to be differentiable */
    bool prints;
    int64_t threaded_n; /* if set, an n at which the work must be spread over threads */
    const struct op_case *next;
} op_case;

/* An input with the trial's dtype and the case's fill. */
kt_tensor *input(trial *t, kt_ints shape);
kt_tensor *other_input(trial *t, kt_dtype dtype, fill values, kt_ints shape);

/* One more output, beside the one that the builder returns. */
void also_output(trial *t, kt_tensor *x);

/* n + more. */
kt_dim n_plus(const trial *t, int64_t more);

/* Runs the case's builder. */
void trial_build(trial *t);

/* Adds an input for the cotangent of each float output, and an output for each gradient. */
void trial_add_gradients(trial *t);

static inline int case_variants(const op_case *c) {
    return c->variants ? c->variants : 1;
}

void case_register(op_case *c);
void case_check_compiled(const op_case *c);
void case_check_gradients(const op_case *c);

#define CASE_WITH(name, builder, ...)                                \
    static op_case case_##name = {#name, builder, __VA_ARGS__};      \
    __attribute__((constructor)) static void register_##name(void) { \
        case_register(&case_##name);                                 \
    }                                                                \
    Test(ops, name) {                                                \
        case_check_gradients(&case_##name);                          \
        case_check_compiled(&case_##name);                           \
    }

#define CASE(name, ...)                        \
    static kt_tensor *build_##name(trial *t);  \
    CASE_WITH(name, build_##name, __VA_ARGS__) \
    static kt_tensor *build_##name(trial *t)

#endif
