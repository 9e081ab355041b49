/* Tensors as text, for print_tensor. */
#include "runtime/for_compiler.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Six significant digits, or as many more as it takes to read back the same value. */
static void print_real(double value, bool is_double) {
    char text[32] = "nan";
    for (int digits = 6; digits <= 17 && !isnan(value); digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((is_double ? strtod(text, NULL) : strtof(text, NULL)) == value) break;
    }
    fputs(text, stdout);
}

static void print_element(const kt_buffer *value, int64_t index) {
    const void *data = value->data;
    switch (value->dtype) {
    case KT_BOOL:
    case KT_U8: printf("%d", ((const uint8_t *)data)[index]); break;
    case KT_U16: printf("%d", ((const uint16_t *)data)[index]); break;
    case KT_U32: printf("%" PRIu32, ((const uint32_t *)data)[index]); break;
    case KT_U64: printf("%" PRIu64, ((const uint64_t *)data)[index]); break;
    case KT_I8: printf("%d", ((const int8_t *)data)[index]); break;
    case KT_I16: printf("%d", ((const int16_t *)data)[index]); break;
    case KT_I32: printf("%" PRId32, ((const int32_t *)data)[index]); break;
    case KT_I64: printf("%" PRId64, ((const int64_t *)data)[index]); break;
    case KT_F16: printf("%g", kt_rt_f16_to_f32(((const uint16_t *)data)[index])); break;
    case KT_BF16: printf("%g", kt_rt_bf16_to_f32(((const uint16_t *)data)[index])); break;
    case KT_F32: print_real(((const float *)data)[index], false); break;
    case KT_F64: print_real(((const double *)data)[index], true); break;
    case KT_DEFAULT_DTYPE: break;
    }
}

/* A space within a row; otherwise a new line for each inner axis, indented under the bracket. */
static void print_separator(int32_t rank, int32_t axis) {
    for (int32_t inner = axis + 1; inner < rank; inner++)
        putchar('\n');
    printf("%*s", axis + 1 == rank ? 1 : axis + 1, "");
}

/* `block` is the row-major position among the axes before `axis`. */
static void print_block(const kt_buffer *value, int32_t axis, int64_t block, int64_t summarize) {
    if (axis == value->rank) {
        print_element(value, block);
        return;
    }
    int64_t size = value->shape[axis];
    putchar('[');
    for (int64_t i = 0; i < size; i++) {
        if (i) print_separator(value->rank, axis);
        if (i == summarize && i < size - summarize) {
            fputs("...", stdout);
            i = size - summarize - 1;
        } else {
            print_block(value, axis + 1, block * size + i, summarize);
        }
    }
    putchar(']');
}

void kt_rt_print(const char *message, const kt_buffer *value, int64_t summarize) {
    if (message && *message) printf("%s ", message);
    print_block(value, 0, 0, summarize);
    putchar('\n');
    fflush(stdout);
}
