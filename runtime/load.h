/* Filling a store from the tensors of a file, whatever its format. Functions here return the cause
 * of a failure, or NULL. */
#ifndef KERATIN_RUNTIME_LOAD_H
#define KERATIN_RUNTIME_LOAD_H

#include "runtime/internal.h"

typedef struct {
    const char *name;
    kt_dtype dtype; /* 0 for one that Keratin lacks */
    int32_t rank;
    int64_t shape[KT_MAX_RANK];

    /* Where it lies, in the format's own terms. */
    void *place;
    int64_t range[2];

    bool is_used; /* set by the load */
} kt_rt_tensor_entry;

static inline kt_buffer kt_rt_entry_type(const kt_rt_tensor_entry *tensor) {
    return (kt_buffer){tensor->dtype, tensor->rank, tensor->shape, NULL};
}

typedef struct kt_rt_tensor_source kt_rt_tensor_source;
struct kt_rt_tensor_source {
    const char *path;    /* of the file that a failure is about */
    const char *culprit; /* the tensor that it is about, if any */
    kt_load_options options;
    kt_rt_tensor_entry *tensors;
    size_t count;
    kt_rt_tensor_entry **by_name; /* the load's own */

    /* Lists the tensors. */
    const char *(*open)(kt_rt_tensor_source *source);

    /* Reads a tensor into `data`. With NULL it reads just as much, to find any fault. */
    const char *(*read)(kt_rt_tensor_source *source, const kt_rt_tensor_entry *tensor, void *data);

    /* Gives an array over the tensor's bytes in the file, where they allow that. May be NULL. */
    const char *(*map)(kt_rt_tensor_source *source, const kt_rt_tensor_entry *tensor,
                       kt_array **array);

    /* Gives the tensor, if any, that stands for a variable which the file lacks. May be NULL. */
    const char *(*find_tied)(kt_rt_tensor_source *source, const char *name, const kt_buffer *type,
                             kt_rt_tensor_entry **tensor);
};

kt_rt_tensor_entry *kt_rt_find_tensor(const kt_rt_tensor_source *source, const char *name);

/* Does all of kt_store_load, but for closing the source. */
KT_RT_COLD kt_status kt_rt_load(kt_store *store, kt_rt_tensor_source *source,
                                const kt_load_options *options, kt_message *error);

/* Sets `error`, which may be NULL, to "cannot VERB 'PATH': tensor 'TENSOR': CAUSE". */
void kt_rt_describe_failure(kt_message *error, const char *verb, const char *path,
                            const char *tensor, const char *cause);

#endif
