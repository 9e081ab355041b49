/* What the writer and the reader of .ktg files agree on. docs/formats.md describes the format. */
#ifndef KTG_FORMAT_H
#define KTG_FORMAT_H

#include "ir/graph.h"

#define KTG_SIGNATURE "keratin graph"

enum {
    KTG_FIRST_VERSION = 1,
    KTG_VERSION = 2, /* adds gradient rules, recompute scopes, learning rates and outputs' names */
    KTG_MAX_RULE_DEPTH = 4, /* of rules within rules, each of which serves one more order */
    KTG_MAX_BYTES = 1 << 28,
    KTG_MAX_LINES = 2000000,
    KTG_MAX_VALUES = 2000000,
    KTG_MAX_ITEMS = 16384, /* in one list */
    KTG_MAX_FUNCTIONS = 4096,
    KTG_MAX_FUNCTION_NODES = 8000000, /* over all functions, which may share theirs */
    KTG_MAX_DATA_SIZES = 4096,
    KTG_MAX_NAMED_SIZES = 4096,
    KTG_MAX_SIZE_EXPRESSIONS = 65536,
};

/* "net.safetensors" for "net.ktg". Fails, and gives NULL, for a path with another ending. */
const char *ktg_values_path(arena *memory, kt_graph *g, const char *path);

#endif
