/* Element types, buffers and status codes: what the compiler and the runtime share. */
#ifndef KERATIN_BASE_H
#define KERATIN_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "keratin/literals.h"

#ifndef KT_API
#if defined(__GNUC__) && !defined(_WIN32)
#define KT_API __attribute__((visibility("default")))
#else
#define KT_API
#endif
#endif

#ifdef __cplusplus
#define KT_BEGIN_DECLS extern "C" {
#define KT_END_DECLS }
#else
#define KT_BEGIN_DECLS
#define KT_END_DECLS
#endif

KT_BEGIN_DECLS

enum { KT_MAX_RANK = 12 };

typedef enum kt_dtype {
    KT_DEFAULT_DTYPE, /* the graph's floatx, unless a function says otherwise */
    KT_BOOL,          /* one byte, 0 or 1 */
    KT_I8,
    KT_I16,
    KT_I32,
    KT_I64,
    KT_U8,
    KT_U16,
    KT_U32,
    KT_U64,
    KT_F16,
    KT_BF16,
    KT_F32,
    KT_F64
} kt_dtype;

typedef enum kt_status {
    KT_OK,
    KT_ERROR_ARGUMENT, /* a NULL, an unknown name, a buffer of the wrong type */
    KT_ERROR_SIZE,     /* a run-time size that the function cannot take */
    KT_ERROR_CHECK,    /* bad data, such as a label out of range */
    KT_ERROR_CUSTOM,   /* a custom op or a host function failed */
    KT_ERROR_MEMORY,
    KT_ERROR_FILE,
    KT_ERROR_GRAPH, /* see kt_graph_error */
    KT_ERROR_RANKS  /* the ranks of a job are out of step, or their communicator failed */
} kt_status;

/* Dense row-major data that somebody else owns. */
typedef struct kt_buffer {
    kt_dtype dtype;
    int32_t rank;
    const int64_t *shape;
    void *data;
} kt_buffer;

/* The bytes in one element, or 0 if `dtype` is not a real type. */
KT_API size_t kt_dtype_size(kt_dtype dtype);

/* The Keras name, such as "float32", or NULL if `dtype` is not a real type. */
KT_API const char *kt_dtype_name(kt_dtype dtype);

KT_END_DECLS
#endif
