/* Tensors as text, for print_tensor and for the messages of failed checks. */
#include "runtime/internal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Six significant digits, or as many more as it takes to read back the same value. */
static kt_rt_number_text real_text(double value, bool is_double) {
    kt_rt_number_text text = {"nan"};
    for (int digits = 6; digits <= 17 && !isnan(value); digits++) {
        snprintf(text.chars, sizeof text.chars, "%.*g", digits, value);
        if ((is_double ? strtod(text.chars, NULL) : strtof(text.chars, NULL)) == value) break;
    }
    return text;
}

kt_rt_number_text kt_rt_element_text(kt_dtype dtype, const void *data, int64_t index) {
    kt_rt_number_text text = {""};
#define FORMAT(format, value) snprintf(text.chars, sizeof text.chars, format, value)
    switch (dtype) {
    case KT_BOOL:
    case KT_U8: FORMAT("%d", ((const uint8_t *)data)[index]); break;
    case KT_U16: FORMAT("%d", ((const uint16_t *)data)[index]); break;
    case KT_U32: FORMAT("%" PRIu32, ((const uint32_t *)data)[index]); break;
    case KT_U64: FORMAT("%" PRIu64, ((const uint64_t *)data)[index]); break;
    case KT_I8: FORMAT("%d", ((const int8_t *)data)[index]); break;
    case KT_I16: FORMAT("%d", ((const int16_t *)data)[index]); break;
    case KT_I32: FORMAT("%" PRId32, ((const int32_t *)data)[index]); break;
    case KT_I64: FORMAT("%" PRId64, ((const int64_t *)data)[index]); break;
    case KT_F16: FORMAT("%g", kt_rt_f16_to_f32(((const uint16_t *)data)[index])); break;
    case KT_BF16: FORMAT("%g", kt_rt_bf16_to_f32(((const uint16_t *)data)[index])); break;
    case KT_F32: return real_text(((const float *)data)[index], false);
    case KT_F64: return real_text(((const double *)data)[index], true);
    case KT_DEFAULT_DTYPE: break;
    }
#undef FORMAT
    return text;
}

int kt_rt_fail_on(kt_instance *instance, const char *message, int64_t dtype, const void *culprit) {
    kt_rt_number_text value = kt_rt_element_text((kt_dtype)dtype, culprit, 0);
    char *text = instance->message.text;
    int room = (int)(sizeof instance->message.text - sizeof value.chars - 1);
    snprintf(text, sizeof instance->message.text, "%.*s %s", room, message, value.chars);
    return kt_rt_fail(instance, KT_ERROR_CHECK, text);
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
        fputs(kt_rt_element_text(value->dtype, value->data, block).chars, stdout);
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
