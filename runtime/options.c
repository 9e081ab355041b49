/* Options structs from callers built against another version of the headers. */
#include "runtime/for_compiler.h"

#include <string.h>

/* No struct comes near this, so a larger size is one that the caller forgot to set. */
enum { MAX_OPTIONS_BYTES = 4096 };

bool kt_rt_read_options(void *local, size_t local_size, const void *options) {
    memset(local, 0, local_size);
    if (!options) return true;
    size_t size = *(const size_t *)options;
    if (size < sizeof size || size > MAX_OPTIONS_BYTES) return false;
    memcpy(local, options, size < local_size ? size : local_size);
    for (size_t i = local_size; i < size; i++)
        if (((const char *)options)[i]) return false;
    return true;
}
