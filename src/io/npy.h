/* Reading the .npy format from any source of bytes. Functions return the cause of a failure, or
 * NULL. */
#ifndef IO_NPY_H
#define IO_NPY_H

#include "keratin/base.h"

typedef struct npy_stream {
    const char *(*read)(void *context, void *data, size_t bytes); /* all of them, or it fails */
    void *context;
    uint64_t left;
} npy_stream;

typedef struct npy_layout {
    kt_dtype dtype;
    int32_t rank;
    int64_t shape[KT_MAX_RANK];
    bool is_big_endian, is_fortran;
} npy_layout;

/* The cause for strings, objects, records and complex numbers. */
extern const char npy_foreign_dtype[];

/* Also checks that the rest of the stream has just the size of the elements. */
const char *npy_read_header(npy_stream *stream, npy_layout *layout);

/* Into row-major order and this machine's byte order. */
const char *npy_read_elements(npy_stream *stream, const npy_layout *layout, void *data);

#endif
