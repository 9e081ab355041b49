/* The loop IR. A kernel is one nest of loops around a graph of scalar values:
 *
 *     for each point of the parallel loops:
 *         for each point of the reduction loops: accumulate every VALUE_REDUCE
 *         do the stores
 *
 * With no reduction loops that is a map, and with a sum of products it is a contraction. Views have
 * become index arithmetic, so a convolution and a matrix product differ only in their indices. */
#ifndef LOOP_KERNEL_H
#define LOOP_KERNEL_H

#include "ir/graph.h"
#include "loop/loop_set.h"
#include "runtime/abi.h"
#include "target/target.h"

typedef enum {
    HOME_WORKSPACE,
    HOME_SCRATCH, /* private to a worker */
    HOME_DERIVED, /* kept between calls */
    HOME_ARGUMENT,
    HOME_VARIABLE,
    HOME_CONSTANT,
} buffer_home;

/* Dense elements that one step writes, once. Reuse of memory is described by `storage`. */
typedef struct buffer {
    size_t id;
    kt_dtype dtype;
    kt_dim count;
    buffer_home home;
    int64_t place;              /* an argument's or a variable's number; otherwise a byte offset */
    const kt_tensor *source;    /* of a variable or a constant */
    bool is_assigned;           /* a variable that this function writes */
    const kt_rt_layout *layout; /* of a large weight that no function of the module writes */

    struct buffer *storage; /* it lies inside this one, `offset` elements in */
    kt_dim offset;
    /* Of a state that is updated in place: the output argument. The caller may give the same memory
     * for both. What is stored in this buffer goes to that one. */
    struct buffer *next_state;
    bool overwrites;   /* its storage holds an older value, whose readers must go first */
    bool is_far;       /* likely to have left the cache between its uses */
    bool is_pinned;    /* something relies on where and when it is written */
    bool is_transient; /* a wide copy of narrow weights, which may not be kept between calls */
    bool is_seed;      /* a copy for one step to change, which nothing else reads */
    bool is_result;    /* where a region leaves a result; nothing in the region reads it */
} buffer;

typedef VECTOR(buffer *) buffer_list;

static inline bool is_packed_weight(const buffer *b) {
    return b && b->layout && b->layout->rank;
}

/* Whether a failed call has to leave the buffer as it found it. */
static inline bool outlives_call(const buffer *b) {
    return b->home == HOME_VARIABLE || b->next_state;
}

/* A measure writes a token: a buffer without elements. Whatever relies on its size, or on a
 * requirement that it checks, counts as a reader of that. Measures keep their order, so awaiting
 * the last is enough. Either token may be NULL. */
static inline buffer *later_token(buffer *a, buffer *b) {
    return !a || (b && b->id > a->id) ? b : a;
}

typedef enum {
    VALUE_CONSTANT,
    VALUE_INDEX,    /* `index`, as an integer */
    VALUE_IN_RANGE, /* 0 <= index < limit */
    VALUE_LOAD,     /* buffer[index + shift], or zero where its guard is false */
    VALUE_OP,
    VALUE_SUBTOTAL, /* its operand, added up over just the loops that are in a subtotal */
    VALUE_REDUCE,   /* its operand, combined by `op` over the reduction loops */
} value_kind;

/* A place in a kernel's list of values, where operands come before their users. */
typedef int32_t value_id;
enum { NO_VALUE = 0, LOAD_GUARD = 0, LOAD_SHIFT = 1 };

/* Compared as bytes, so it has no padding. */
typedef struct value {
    value_kind kind;
    kt_dtype dtype;
    ir_op op;
    value_id operands[3];
    kt_dim index, limit;
    buffer *buffer;
    scalar constant; /* or, of a mul of bytes in a lane, the most that its magnitude can be */
} value;

typedef struct store {
    buffer *buffer;
    kt_dim index;
    value_id value, shift;
} store;

/* Once tiled, a loop runs `symbol` over the tiles, and `inner` over the elements of one. */
typedef struct loop {
    kt_dim symbol, extent;
    bool reduces;
    int tile;
    kt_dim inner;
    kt_dim whole_extent; /* of a loop that ends early: its loads are valid up to here; else 0 */
    bool is_in_subtotal; /* such loops are the innermost */
    bool is_in_lane;     /* of the last loop: its steps are the bytes of one 32-bit lane */
} loop;

typedef struct kernel {
    arena *memory;
    dim_pool *dims;
    VECTOR(loop) loops; /* outermost first, with the parallel ones before the rest */
    VECTOR(value) values;
    VECTOR(store) stores;
    map interned;
    bool is_contraction;   /* its one reduction is a dot's sum of products */
    bool is_serial;        /* stores at every point of the reduction loops, in their order */
    struct kernel *undo;   /* puts back what it overwrote, if a later step fails; usually NULL */
    buffer *seed;          /* what its output holds before it starts, if that matters */
    buffer *awaits;        /* a token, or NULL */
    const kt_tensor *node; /* what it was lowered from, which names it in profiles */

    /* The schedule. */
    int vector_loop; /* -1: none */
    int lanes;
    bool spreads_sums; /* each unrolled step of the last loop adds into an accumulator of its own */
    int task_loops;    /* how many of the outer loops threads share; 0 for one thread */
    double cost;       /* in vector instructions, roughly */
} kernel;

kernel *kernel_new(arena *memory, dim_pool *dims, const kt_tensor *node);

/* An empty kernel with the node and the kind of `like`. */
kernel *kernel_like(const kernel *like);

/* Adds a loop and returns its symbol. A loop of one step is left out, and its symbol is 0. */
kt_dim kernel_add_loop(kernel *k, kt_dim extent, bool reduces);

/* Adds a parallel loop with the symbol and the extent of another kernel's loop. */
void kernel_add_parallel_loop(kernel *k, const loop *like);

/* Gives a loop a new symbol and extent, or removes it if the symbol is 0. The body is unchanged. */
void kernel_replace_loop(kernel *k, size_t number, kt_dim symbol, kt_dim extent);

static inline kt_dim loop_whole_extent(const loop *l) {
    return l->whole_extent ? l->whole_extent : l->extent;
}

static inline kt_dim loop_tiles(dim_pool *dims, const loop *l) {
    return dim_ceil_div(dims, l->extent, l->tile);
}

/* Equal values are one value, and guards that the loops' ranges decide become constants. */
value_id kernel_add(kernel *k, value v);
value_id kernel_constant(kernel *k, kt_dtype dtype, scalar constant);
value_id kernel_op(kernel *k, ir_op op, kt_dtype dtype, value_id a, value_id b, value_id c);
value_id kernel_load(kernel *k, buffer *from, kt_dim index);
value_id kernel_reduce(kernel *k, ir_op combiner, value_id operand);
void kernel_store(kernel *k, buffer *to, kt_dim index, value_id stored);

static inline const value *kernel_value(const kernel *k, value_id id) {
    return &k->values.items[id];
}

typedef struct substitution {
    size_t count;
    kt_dim symbols[MAX_LOOPS], values[MAX_LOOPS];
} substitution;

void substitution_add(substitution *s, kt_dim symbol, kt_dim replacement);
kt_dim substitute(dim_pool *dims, const substitution *s, kt_dim dim);

/* Adds the stores of `from` to `into`, with the values that they need. A load of what `into` stores
 * becomes the stored value. `s` may be NULL. So may `given`, which otherwise has an entry for each
 * value of `from`: what stands for it in `into`, or NO_VALUE to have it copied. */
void kernel_copy_body(kernel *into, const kernel *from, const substitution *s, value_id *given);

/* The same for one value, which it returns as `into` has it. */
value_id kernel_copy_value(kernel *into, const kernel *from, value_id id, const substitution *s);

/* Replaces the values and the stores by those of `body`. */
void kernel_take_body(kernel *k, const kernel *body);

/* Replaces the body by itself under `s`, without the values that no store needs. */
void kernel_rewrite(kernel *k, const substitution *s);

/* Every index expression of the loads, guards and stores. */
typedef VECTOR(kt_dim) dim_list;
dim_list kernel_indices(const kernel *k);

/* The symbols that it uses but does not loop over, in a repeatable order. */
dim_list kernel_free_symbols(const kernel *k);

/* For each value, the loops that it varies with. */
loop_set *kernel_dependences(const kernel *k);

/* For each value, whether it is computed inside the reduction loops. */
bool *kernel_inner_values(const kernel *k);

size_t kernel_parallel_loops(const kernel *k);

/* Of a contraction: the term of its innermost sum. */
value_id kernel_product(const kernel *k);

/* How many steps of the last loop each lane holds. */
static inline int kernel_lane_terms(const kernel *k) {
    return k->loops.count && LAST(k->loops).is_in_lane ? BYTES_IN_A_LANE : 1;
}

/* The number of points of the parallel loops, or of the reduction loops. */
kt_dim kernel_points(const kernel *k, bool reduces);

/* The most points that these loops can have together. */
double kernel_points_of(const kernel *k, loop_set loops);

/* The row-major position among the parallel loops. */
kt_dim kernel_flat_index(const kernel *k);

/* How a packed weight's index rises with `symbol` within each panel of its steps; 0 if unevenly. */
kt_dim stride_in_panels(dim_pool *dims, kt_dim index, kt_dim symbol);

/* Lanes this close together load as whole vectors and a shuffle, not one by one. */
static inline bool is_short_stride(kt_dim stride, kt_dtype dtype) {
    return stride == -1 || stride == 2 || stride == 3 ||
           (stride == BYTES_IN_A_LANE && kt_dtype_size(dtype) == 1);
}

#endif
