/* The tensor IR: nodes, regions, and the graph that owns them. */
#ifndef IR_GRAPH_H
#define IR_GRAPH_H

#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/ops.h"

typedef VECTOR(kt_tensor *) tensor_vector;
#define AS_LIST(vector) ((kt_list){(vector).count, (vector).items})

typedef struct ir_type {
    kt_dtype dtype;
    int rank;
    kt_dim dims[KT_MAX_RANK];
} ir_type;

/* The body of a function, a branch or a loop. Its nodes may read those of the regions around it. */
typedef struct ir_region {
    kt_list parameters;
    kt_list nodes; /* without the parameters, in order: this is also the order of effects */
    kt_list results;
    kt_list captures; /* the outer nodes that it reads */
    int nesting;      /* of the regions within it; 0 if there are none */
} ir_region;

/* Passes recurse into regions, so this bounds their stack. */
enum { IR_MAX_NESTING = 64 };

/* The kernel of a custom_call. */
typedef struct ir_callee {
    const char *symbol; /* NULL for a host function, which only the JIT can call */
    kt_op_kernel *kernel;
    void *user;
    bool has_effects;
} ir_callee;

/* What the recompute pass must know of where a node was made. */
typedef struct ir_recompute {
    kt_ints scopes;   /* a number for each recompute scope around it, outermost first */
    bool is_backward; /* a gradient rule made it */
} ir_recompute;

/* A node and its value. Operands are older than their users, so ids are a topological order. */
struct kt_tensor {
    kt_graph *graph;
    ir_op op;
    uint32_t id;
    ir_type type;
    kt_list inputs;       /* the operands, then the captures of its regions */
    size_t operand_count; /* set by ir_add */
    /* Also set by ir_add: what measures the sizes that it mentions, and the youngest measure that
     * it depends on in any way. See ir/data_sizes.h. */
    kt_list measures;
    const kt_tensor *last_measure;
    /* Attributes are lists of sizes. A rule for one op reads them by name, as node->reduce.axes.
     * Code for any op, and every initializer, goes by their order in the op table. */
    union {
        kt_ints attributes[IR_MAX_ATTRIBUTES];
#define ATTR(name) kt_ints name;
#define X(name, operands, traits, attributes) \
    struct {                                  \
        attributes                            \
    } name;
        IR_TENSOR_OPS(X)
#undef X
#undef ATTR
    };
    const char *text;  /* a name, a collective's kind, or the message of a check or a print */
    const void *data;  /* a constant's elements */
    const char *scope; /* the name scope it was made in */
    ir_recompute recompute;
    const ir_region *regions[2];
    struct {
        const ir_type *items;
        size_t count;
    } results; /* of a tuple */
    const ir_callee *callee;
    const struct ir_requirement *requirements; /* of the public call that made it */
    bool is_global;   /* belongs to no branch or loop, even if made while tracing one */
    bool has_effects; /* itself, or anywhere in its regions */
    bool is_poison;
    bool is_unspecified;        /* of a constant: see ir_unspecified */
    struct tensor_notes *notes; /* the frontend's; passes drop them */
};

/* What an op could not prove about its sizes: that `slack` is zero, or at least zero. */
typedef struct ir_requirement {
    kt_dim slack;
    bool exact;
    const char *message;
    const struct ir_requirement *earlier; /* of the same public call */
} ir_requirement;

/* The public call in progress, which errors are reported against. */
typedef struct ir_caller {
    const char *name;
    kt_list arguments;
    const ir_requirement *requirements; /* its own so far, which no shape rule would find again */
} ir_caller;

/* A size that depends on data. */
typedef struct ir_data_size {
    kt_dim symbol;
    kt_tensor *measure; /* the newest, since rewriting makes it again */
    int64_t value;      /* while the interpreter runs; -1 until it is measured */
} ir_data_size;

typedef struct ir_function {
    const char *name;
    kt_graph *graph;
    const ir_region *body;
    kt_list updates; /* as declared; in a specialized function they are just its assign nodes */
    bool training;
    size_t state_count; /* so many of the last results are the next values of the last parameters */
    size_t shape_count; /* so many results before those are shapes; see ir_report_shapes */

    struct {
        size_t count;
        const char *const *items; /* an item is NULL for an output without one */
    } output_names;               /* empty if none has one */

    bool fast_math; /* set by specializing, from the options */

    const bool *had_data_sizes; /* set by specializing: for each result, before the pinning */

    /* Set by specializing, for a function that the ranks of a job call together. */
    uint64_t fingerprint; /* 0 for any other */
    struct {
        const char *names; /* as kt_rt_replicate takes them; NULL unless it is data-parallel */
        size_t bytes;
    } replicated;
} ir_function;

struct kt_graph {
    arena memory;
    dim_pool dims;
    VECTOR(kt_dim) named_sizes;
    VECTOR(ir_data_size) data_sizes; /* in the order of their measuring */
    VECTOR(ir_requirement) requirements;
    VECTOR(ir_function) functions;
    uint32_t node_count;
    const char *scope;      /* "" or "outer/inner" */
    ir_recompute recompute; /* for new nodes, as the scope is */
    kt_store *store;
    const kt_communicator *communicator; /* NULL: one process */
    struct kt_rt_ranks *ranks;           /* while the interpreter runs a function */

    kt_tensor poison;
    ir_caller caller;
    const kt_tensor *checking; /* the node whose shape rule is running */
    char error[1024];

    struct frontend *frontend; /* settings and registries, made on first use in `memory` */
    struct run_cache *run_cache;
    const char *cache_folder; /* of compiled code, or NULL */
    VECTOR(struct ir_cleanup {
        void (*run)(void *);
        void *context;
    })
    cleanups; /* last one first */
};

/* Errors */

/* Records the first error as "OP in SCOPE: MESSAGE (operands: TYPES)", and returns the poison. */
kt_tensor *ir_fail(kt_graph *g, const char *format, ...) PRINTF_LIKE(2);
kt_tensor *ir_out_of_memory(kt_graph *g);
bool ir_failed(kt_graph *g);

/* Each fails at once if the condition is surely false, and otherwise leaves what it cannot prove to
 * be checked on pinning, on entry or on measuring. `what` is the subject of the message: "the inner
 * sizes". */
bool ir_require_equal(kt_graph *g, kt_dim a, kt_dim b, const char *what);
bool ir_require_at_least(kt_graph *g, kt_dim a, kt_dim least, const char *what);

/* The same for a requirement that has its message already, such as one from another graph. */
void ir_require_again(kt_graph *g, ir_requirement needed);

/* Whether each size is a plain number or a handle of this graph; fails if not. */
bool ir_check_sizes(kt_graph *g, kt_ints sizes);

/* Nodes */

/* A draft is a node that is not in a graph yet. This checks one with its op's shape rule and adds a
 * copy of it, with copies of its lists, text and callee. `data` and `regions` must outlive the
 * graph. Returns the poison after any error. */
kt_tensor *ir_add(kt_graph *g, kt_tensor draft);

/* Runs the shape rule, filling in the type unless the op is IR_TYPED. False after an error. */
bool ir_infer(kt_tensor *node);

static inline kt_tensor *ir_input(const kt_tensor *node, size_t index) {
    return node->inputs.items[index];
}

/* The value of an attribute that is a single number. */
static inline int64_t ir_single(kt_ints attribute) {
    return attribute.items[0];
}

/* The labels of a dot's first or second operand. */
static inline kt_ints ir_dot_labels(const kt_tensor *dot, size_t side) {
    return side ? dot->dot.right : dot->dot.left;
}

static inline kt_ints ir_shape(const kt_tensor *node) {
    return (kt_ints){node->type.rank, node->type.dims};
}

static inline bool ir_has_trait(const kt_tensor *node, unsigned trait) {
    return ir_ops[node->op].traits & trait;
}

/* Looks through views: whether every element of `node` is one known constant. */
bool ir_is_uniform(const kt_tensor *node, scalar *value);

/* A copy of `list` that lives as long as the graph; empty after an error. */
kt_list ir_keep_list(kt_graph *g, kt_list list);

/* Sorts from the oldest node on, and drops repeats. */
void ir_sort_nodes(tensor_vector *nodes);

/* Types */

/* Fails, and gives a scalar, if the rank is too high. */
ir_type ir_type_of(kt_graph *g, kt_dtype dtype, kt_ints shape);
bool ir_type_equal(const ir_type *a, const ir_type *b);
kt_dim ir_element_count(kt_graph *g, const ir_type *type);

/* With open sizes at their maximum. */
static inline int64_t ir_most_elements(const kt_tensor *x) {
    return dim_highest(&x->graph->dims, ir_element_count(x->graph, &x->type));
}

/* Appends "f32[batch,10]", and returns all of `out`. */
const char *ir_print_type(text *out, const kt_graph *g, const ir_type *type);
#define TYPE_TEXT(x) ir_print_type(SHORT_TEXT(256), (x)->graph, &(x)->type)

/* Regions */

/* The region that computes `results` and `effects`. It holds the nodes that they need from
 * `first_id` on (take g->node_count before making the parameters), and captures older and global
 * ones. With a first_id of 0 it is a function's body, and holds everything. NULL after an error. */
const ir_region *ir_close_region(kt_graph *g, uint32_t first_id, kt_list parameters,
                                 kt_list results, kt_list effects);

#endif
