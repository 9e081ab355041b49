/* Text without printf. */
#include "runtime/bare/bare.h"

#include <string.h>

void kt_rt_put(kt_rt_writer *out, const void *data, size_t bytes) {
    size_t room = out->length < out->capacity ? out->capacity - out->length : 0;
    if (room) memcpy(out->data + out->length, data, bytes < room ? bytes : room);
    out->length += bytes;
}

void kt_rt_put_text(kt_rt_writer *out, const char *text) {
    kt_rt_put(out, text, strlen(text));
}

void kt_rt_put_number(kt_rt_writer *out, uint64_t number) {
    char digits[20], *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    kt_rt_put(out, first, (size_t)(end - first));
}

kt_rt_writer kt_rt_begin_error(kt_instance *instance) {
    char *text = memset(instance->message.text, 0, sizeof instance->message.text);
    instance->error = text;
    return (kt_rt_writer){text, sizeof instance->message.text - 1, 0};
}
