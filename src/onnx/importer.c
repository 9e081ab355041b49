/* Refusing, and what else every stage needs. */
#include "onnx/importer.h"

enum { MESSAGE_BYTES = 1024 };

bool onnx_attempt(importer *im, void (*work)(void *context), void *context) {
    jmp_buf escape, *outer = im->memory.escape;
    im->memory.escape = &escape;
    if (!setjmp(escape))
        work(context);
    else
        kt_graph_fail(im->g, "out of memory"); /* unless a refusal came first */
    im->memory.escape = outer;
    return !kt_graph_error(im->g);
}

void onnx_refuse(importer *im, const char *format, ...) {
    text *message = SHORT_TEXT(MESSAGE_BYTES);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(message, format, arguments);
    va_end(arguments);
    kt_graph_fail(im->g, text_string(message));
    longjmp(*im->memory.escape, 1);
}

void onnx_check(importer *im) {
    if (kt_graph_error(im->g)) longjmp(*im->memory.escape, 1);
}

/* The library names the open scope, which is the node that `place` names already. */
void onnx_locate_error(kt_graph *g, const char *place) {
    text *message = SHORT_TEXT(MESSAGE_BYTES), *in_scope = SHORT_TEXT(MESSAGE_BYTES);
    text_printf(in_scope, " in '%s'", kt_name_scope(g));
    const char *error = kt_graph_error(g), *repeat = strstr(error, text_string(in_scope));
    text_printf(message, "%s: %.*s%s", place, repeat ? (int)(repeat - error) : 0, error,
                repeat ? repeat + strlen(text_string(in_scope)) : error);
    kt_graph_clear_error(g);
    kt_graph_fail(g, text_string(message));
}

void *onnx_keep(importer *im, const void *data, size_t bytes) {
    void *copy = kt_graph_alloc(im->g, bytes);
    if (!copy) onnx_refuse(im, "out of memory");
    return bytes ? memcpy(copy, data, bytes) : copy;
}
