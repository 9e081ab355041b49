/* Integer expressions over symbols: the sizes of tensors, and the indices inside kernels.
 *
 * An expression is a polynomial over atoms (symbols, quotients, remainders, minima and maxima). It
 * is kept in a canonical form and interned, so equal kt_dims are equal expressions, and one that
 * turns out constant is a plain number. A size that is not constant is called open: it is a dynamic
 * size, which only a call knows. */
#ifndef IR_DIM_H
#define IR_DIM_H

#include "keratin/graph.h"
#include "support/map.h"
#include "support/text.h"
#include "support/vector.h"

/* No size reaches this. As a bound it means that there is none. */
#define DIM_LIMIT ((int64_t)1 << 60)

enum { DIM_MAX_DEGREE = 7, DIM_MAX_TERMS = 64 };

/* Walking an expression recurses, and meets a shared part once for each use. These bound the stack
 * and the time, for which a chain of ops could otherwise ask without end. */
enum { DIM_MAX_DEPTH = 256, DIM_MAX_LENGTH = 65536 };

typedef enum { DIM_SYMBOL, DIM_SUM, DIM_DIV, DIM_MOD, DIM_MIN, DIM_MAX } dim_kind;

typedef struct dim_term {
    int64_t coefficient;
    kt_dim atoms[DIM_MAX_DEGREE + 1]; /* sorted, ending with 0 */
} dim_term;

typedef struct dim_expr {
    dim_kind kind;
    kt_dim self;
    int64_t lowest, highest;
    uint64_t symbols; /* a Bloom filter of those that it mentions */
    int depth;        /* of the div, mod, min and max within each other */
    int64_t length;   /* how many of them it has when written out */
    bool has_index;
    size_t last_data; /* the highest number of a data size in it, or 0; see ir/data_sizes.h */

    const char *name; /* a symbol that is a size */
    kt_dim extent;    /* an index is below this, and a data size at most this */
    kt_dim a, b;      /* the operands of div, mod, min and max */
    struct {
        const dim_term *items;
        size_t count;
    } terms; /* a sum, whose constant is a term without atoms */
} dim_expr;

typedef struct dim_pool {
    arena *memory;
    VECTOR(dim_expr *) exprs;
    map interned;
    bool overflowed; /* a result was too large or too complex, and 0 stood in for it */
} dim_pool;

static inline bool dim_is_constant(kt_dim dim) {
    return dim >= -DIM_LIMIT;
}

/* What a handle stands for; NULL for a constant, or for a handle that is not this pool's. */
const dim_expr *dim_expr_of(const dim_pool *pool, kt_dim dim);

/* A new symbol in [0, maximum]. */
kt_dim dim_new_size(dim_pool *pool, const char *name, int64_t maximum);

/* A new symbol in [0, limit]. The numbers of these rise from 1. */
kt_dim dim_new_data_size(dim_pool *pool, const char *name, kt_dim limit, size_t number);

/* A new symbol in [0, extent); 0 if the extent is 1. */
kt_dim dim_new_index(dim_pool *pool, kt_dim extent);

kt_dim dim_add(dim_pool *pool, kt_dim a, kt_dim b);
kt_dim dim_sub(dim_pool *pool, kt_dim a, kt_dim b);
kt_dim dim_mul(dim_pool *pool, kt_dim a, kt_dim b);
kt_dim dim_mul_add(dim_pool *pool, kt_dim a, kt_dim b, kt_dim addend);
kt_dim dim_product(dim_pool *pool, const kt_dim *factors, size_t count);

/* Division rounds down. The divisor is positive wherever the result matters. */
kt_dim dim_div(dim_pool *pool, kt_dim a, kt_dim b);
kt_dim dim_ceil_div(dim_pool *pool, kt_dim a, kt_dim b);
kt_dim dim_mod(dim_pool *pool, kt_dim a, kt_dim b);

/* True only if `a` is a multiple of `b` even where `b` is 0, which a remainder cannot show. */
bool dim_is_multiple(dim_pool *pool, kt_dim a, kt_dim b);

kt_dim dim_min(dim_pool *pool, kt_dim a, kt_dim b);
kt_dim dim_max(dim_pool *pool, kt_dim a, kt_dim b);

int64_t dim_lowest(const dim_pool *pool, kt_dim dim);
int64_t dim_highest(const dim_pool *pool, kt_dim dim);

/* True only if a <= b can be shown for every value of the symbols. */
bool dim_proves_at_most(dim_pool *pool, kt_dim a, kt_dim b);

bool dim_mentions(const dim_pool *pool, kt_dim dim, kt_dim symbol);

/* Calls `visit` for each place where `dim` has a symbol. */
typedef void dim_visitor(void *context, const dim_expr *symbol);
void dim_visit_symbols(const dim_pool *pool, kt_dim dim, dim_visitor *visit, void *context);

/* Whether dim is stride * symbol + rest, with the symbol in neither. */
bool dim_stride(dim_pool *pool, kt_dim dim, kt_dim symbol, kt_dim *stride);

/* Turns c * (x / c) + x % c back into x, which undoes splitting an offset into coordinates. */
kt_dim dim_recombine(dim_pool *pool, kt_dim dim);

/* Rebuilds `dim`, which is of `from`, in `to`, with each symbol as `replace` gives it. */
typedef kt_dim dim_replacer(void *context, const dim_expr *symbol);
kt_dim dim_map(dim_pool *to, const dim_pool *from, kt_dim dim, dim_replacer *replace,
               void *context);

/* Replaces `count` symbols at once. */
kt_dim dim_substitute(dim_pool *pool, kt_dim dim, size_t count, const kt_dim *symbols,
                      const kt_dim *values);

/* Appends the expression, and returns all of `out`. */
const char *dim_print(text *out, const dim_pool *pool, kt_dim dim);
#define DIM_TEXT(pool, dim) dim_print(SHORT_TEXT(128), pool, dim)

#endif
