/* What array.c and weights.c know of a kt_array. */
#ifndef KERATIN_RUNTIME_ARRAY_H
#define KERATIN_RUNTIME_ARRAY_H

#include "runtime/internal.h"

typedef enum {
    ARRAY_WRITABLE,
    ARRAY_READ_ONLY,
    ARRAY_AS_IN_FILE /* mapped, and writable from the first time that anything asks to write it */
} array_access;

/* Unless the data is wrapped, it follows in the same allocation, aligned. */
struct kt_array {
    atomic_size_t references;
    _Atomic array_access access;
    kt_release_callback *release;
    void *user;
    _Atomic uint64_t version;

    atomic_int locked; /* guards these four */
    struct weight_form *forms;
    bool is_absent; /* `buffer.data` is stale, and one of the forms has the value */
    bool is_pinned; /* someone keeps the address of `buffer.data`, so it has to stay valid */
    int borrowers;  /* likewise, for a while */

    kt_buffer buffer;
    int64_t shape[];
};

#endif
