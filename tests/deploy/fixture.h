/* What the C tests of deployment share. */
#ifndef TESTS_DEPLOY_FIXTURE_H
#define TESTS_DEPLOY_FIXTURE_H

#include "models.h"

#include <criterion/criterion.h>
#include <string.h>

typedef struct {
    float items[MAX_ROWS * OUTPUTS];
} prediction;

static inline kt_module *must_jit(kt_graph *g, const kt_compile_options *options) {
    kt_module *module = kt_jit(g, options);
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    return module;
}

/* Fills `count` elements with a fixed pattern from -1 to 1. */
static inline const float *pattern(float *items, size_t count) {
    for (size_t i = 0; i < count; i++)
        items[i] = (float)(i * 37 % 101) / 50 - 1;
    return items;
}
#define ROWS pattern((float[MAX_ROWS *FEATURES]){0}, MAX_ROWS *FEATURES)

/* Calls a function of dense_graph. All is zero if that fails. */
static inline prediction call_dense(kt_module *module, const char *function, int64_t rows) {
    prediction y = {0};
    kt_call(module, function, &rows, KT_INPUTS(ROWS), KT_OUTPUTS(y.items));
    return y;
}

/* Equal, and not by both having failed. */
static inline bool same_prediction(prediction a, prediction b) {
    bool same = a.items[0] != 0;
    for (size_t i = 0; i < MAX_ROWS * OUTPUTS; i++)
        same &= a.items[i] == b.items[i];
    return same;
}

#endif
