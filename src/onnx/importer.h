/* The state of one import, and its stages.
 *
 * A refusal records the graph's error and jumps out to the innermost onnx_attempt, as running out
 * of memory does. All else lives in the importer's arena, so the code between needs no checks. */
#ifndef ONNX_IMPORTER_H
#define ONNX_IMPORTER_H

#include <inttypes.h>
#include <string.h>

#include "keratin/keratin.h"
#include "src/onnx/schema.pb-c.h"
#include "support/map.h"
#include "support/text.h"
#include "support/vector.h"

typedef Onnx__AttributeProto attribute_proto;
typedef Onnx__FunctionProto function_proto;
typedef Onnx__GraphProto graph_proto;
typedef Onnx__ModelProto model_proto;
typedef Onnx__NodeProto node_proto;
typedef Onnx__TensorProto tensor_proto;

enum {
    NEWEST_IR_VERSION = 14,
    NEWEST_OPSET = 29,
    MOST_NESTING = 32,   /* of subgraphs and calls */
    MOST_NODES = 250000, /* once every call is inlined */
};

/* What a value depends on. That of a result is the least of its operands'. */
typedef enum { VARYING, STORED, CONSTANT } constancy;

/* What a name in a model stands for. */
typedef struct value {
    kt_tensor *tensor;
    kt_tensor *unrounded;     /* of f16 arithmetic, its result in f32; otherwise NULL */
    const kt_dim *contents;   /* its elements as sizes, once they are known */
    constancy constancy;      /* unless it is VARYING, the tensor is cheap to evaluate now */
    const char *source;       /* one of the model's inputs whose elements it depends on, or NULL */
    const char *op;           /* what computed its elements, before any move or cast */
    const struct node *maker; /* NULL for an input, an initializer, a Constant or a shape */

    /* A sequence has no tensor, and an empty optional has neither. */
    const struct sequence *sequence;

    /* Of quantized numbers alone; each may be NULL */
    const struct narrow_type *narrow; /* see narrow.h */
    kt_tensor *codes, *bytes; /* of a stored narrow one: unpacked, and packed along the last axis */
    kt_tensor *smooth;        /* floats that change as its elements would without rounding */
    kt_tensor *nonzeros;      /* its NonZero, once a node of the main graph has made that */
} value;

typedef struct {
    const char *name;
    value *value;
} binding;

/* The names of a graph, or of one call of a function. */
typedef struct scope {
    const struct scope *outer;
    int64_t opset;
    const struct node *call; /* whose attributes the nodes may refer to */
    map by_name;
    VECTOR(binding) bindings;
} scope;

typedef struct importer {
    kt_graph *g;
    arena memory;
    arena passing; /* for large data, and freed as soon as that is copied; it has no escape */
    kt_onnx_options options;
    const char *path; /* NULL for a model in memory */
    const model_proto *model;
    map functions; /* by their full names */
    map constants; /* values, by their protos */
    map states;    /* by the names of their inputs; see states.h */
    map caches;    /* those that grow, by the names of what their appenders make */
    map scales;    /* a set of names; see scales.c */

    struct tuning *tuning; /* see tuning/edits.h; NULL without those options */
    size_t nesting, node_count;
    bool error_has_node;
} importer;

/* What an output holds, for a cross-entropy. */
typedef struct {
    kt_onnx_output_kind kind;
    kt_tensor *logs, *log_odds; /* of probabilities, without their rounding; or NULL */
} output_scores;

typedef struct {
    VECTOR(kt_tensor *) tensors;
    VECTOR(const char *) names, ops;
    VECTOR(output_scores) scores;
} named_tensors;

static inline bool same_text(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/* importer.c */

/* Whether `work` ended with the graph free of errors. A callback of the public API must put its
 * work in one of these, so that no jump crosses the library's frames. */
bool onnx_attempt(importer *im, void (*work)(void *context), void *context);

/* An error that the graph already has comes first. */
_Noreturn void onnx_refuse(importer *im, const char *format, ...) PRINTF_LIKE(2);

/* Jumps out if the graph has failed. */
void onnx_check(importer *im);

/* Puts `place` before the graph's error. */
void onnx_locate_error(kt_graph *g, const char *place);

/* A copy that lives as long as the graph. */
void *onnx_keep(importer *im, const void *data, size_t bytes);

/* protos.c */

/* "node 'name'", or for one without a name "the node that makes 'output'". */
const char *onnx_describe(text *out, const node_proto *proto);

/* The string in an attribute. */
const char *onnx_text_of(importer *im, ProtobufCBinaryData bytes);

/* A tensor without a name, which has no data yet. */
tensor_proto *proto_new_tensor(importer *im, int32_t type, kt_ints shape);

/* The data is not copied. */
void proto_set_data(tensor_proto *tensor, void *data, size_t bytes);

/* `op` is as onnx_op_name gives it. False for NULL, and for a call of a function of that name. */
bool proto_is(importer *im, const node_proto *node, const char *op);

attribute_proto *proto_attribute(const node_proto *node, const char *name);
int64_t proto_int(const node_proto *node, const char *name, int64_t usual);
bool proto_has_input(const node_proto *node, size_t index);

/* decode.c */

const model_proto *onnx_decode(importer *im, const uint8_t *data, size_t bytes);

/* Refuses the start of a file if that is only the stand-in that Git LFS leaves in a checkout. */
void onnx_refuse_pointer(importer *im, const char *subject, const void *data, size_t bytes);

/* files.c */

/* The model's own file, in the passing arena. */
const uint8_t *onnx_read_file(importer *im, size_t *bytes);

/* The data of a tensor that lies in another file, in the passing arena. */
void *onnx_read_external(importer *im, const tensor_proto *proto, size_t bytes);

/* tensors.c */

/* Refuses a type that Keratin lacks. `owner` is the subject of the message. */
kt_dtype onnx_dtype(importer *im, int64_t code, const char *owner);

/* The size of a tensor's data in another file. */
size_t onnx_external_bytes(importer *im, const tensor_proto *proto);

value *onnx_constant(importer *im, const tensor_proto *proto);

/* A variable if it can be trained, and otherwise a constant. */
value *onnx_initializer(importer *im, const tensor_proto *proto);

/* scales.c */

void onnx_find_scales(importer *im);
bool onnx_is_scale(const importer *im, const char *name);

/* inputs.c. Binds the main graph's inputs and initializers, and returns what a call must feed. */
named_tensors onnx_bind_inputs(importer *im, scope *names);

/* survey.c */

/* Indexes the model's functions, and refuses all its unsupported ops in one message. */
void onnx_survey(importer *im);

/* With its domain, unless that is the standard one. */
const char *onnx_op_name(importer *im, const node_proto *proto);

/* The model's own function that a node calls, or NULL. */
const function_proto *onnx_callee(importer *im, const node_proto *proto);

/* The version of the standard ops in a list of imports, or `otherwise`. */
int64_t onnx_opset(importer *im, Onnx__OperatorSetIdProto *const *imports, size_t count,
                   int64_t otherwise);

/* order.c. The nodes, each after those that it reads. Refuses a cycle. */
node_proto **onnx_order(importer *im, node_proto *const *nodes, size_t count);

/* walk.c */

void scope_bind(importer *im, scope *names, const char *name, value *bound);

/* Refuses a name that nothing defines. NULL for an input that a call left out. */
value *scope_find(importer *im, const scope *names, const char *name);

/* Imports the nodes of a graph whose inputs and initializers are bound, and returns its outputs. */
value **onnx_walk(importer *im, scope *names, const graph_proto *graph);

/* Imports a graph that is an attribute of a node in `outer`. */
value **onnx_subgraph(importer *im, const scope *outer, const graph_proto *graph,
                      value *const *arguments, size_t count);

/* contents.c */

/* Contents saturate here, since files write the largest integer for "the end". */
#define FAR ((int64_t)1 << 53)

/* The constancy is VARYING for a tensor that is too large to evaluate now. */
value *value_new(importer *im, kt_tensor *tensor, constancy at_most);

/* An i64 tensor of sizes. */
value *value_of_sizes(importer *im, kt_ints shape, const kt_dim *sizes);

/* -1 if a size is open. */
int64_t value_count(const value *v);

/* Whether it has few enough elements to be evaluated while importing. */
bool value_is_small(const value *v);

/* The elements of a value that is at least as constant as `least`, or NULL. */
const double *value_numbers(importer *im, const value *v, constancy least);

/* The same as sizes, which are also known for what is computed from shapes. NULL for fractions. */
const kt_dim *value_contents(importer *im, value *v, constancy least);

/* Works out the contents of an imported node's outputs from those of its inputs. */
void onnx_fold(const struct node *n);

/* One element of an elementwise op's result, from those of its operands; FAR if it is not known. */
kt_dim onnx_compute(const struct node *n, const kt_dim operands[3]);

/* Sizes round down, and ONNX toward zero. */
kt_dim onnx_divide_toward_zero(kt_graph *g, kt_dim a, kt_dim b);

/* formulas.c */

typedef struct {
    kt_dim numerator, denominator;
} fraction;

enum { LARGEST_SIMPLE_DENOMINATOR = 1 << 10 };

/* What a positive f32 scale was meant to be, such as 1/3: the first convergent of its continued
 * fraction that rounds to it. */
fraction onnx_meant_fraction(double scale);

/* The contents of a Floor, a Ceil or a Cast of floats that follow from open sizes, or NULL. */
const kt_dim *onnx_rounded_sizes(const struct node *n);

/* Whether one element of a value is a size, though others may depend on data. */
bool onnx_known_element(importer *im, value *v, int64_t index, kt_dim *size);

typedef struct {
    kt_dim start, end;
    bool is_shifted; /* a call adds the same number to both */
} span_of_slice;

/* False unless the distance from one element of `starts` to that of `ends` is known. */
bool onnx_find_span(importer *im, value *starts, value *ends, int64_t index, span_of_slice *found);

/* precision.c. Computes an imported node's output again in f32, if it is f16 arithmetic. */
void onnx_keep_precision(const struct node *n);

/* makers.c */

/* `op_names` end with NULL. */
bool value_is_made_by(const value *v, const char *const *op_names);
#define MADE_BY(v, ...) value_is_made_by(v, (const char *const[]){__VA_ARGS__, NULL})

/* An input of its maker, or NULL. */
value *value_operand(const value *v, size_t index);

/* Whether it holds floats that are elements of its first operand, perhaps cast. */
bool value_is_moved(const value *v);

/* The one number that fills it, or NULL. */
const double *value_number(importer *im, const value *v);
bool value_equals(importer *im, const value *v, double number);

/* The x of 1 / x in any spelling, or NULL. */
const value *value_inverted(importer *im, const value *v);

/* bounds.c. Whether the ops that compute `v` keep it between 0 and 1. */
bool value_is_probability(importer *im, const value *v);

/* logits.c */

output_scores onnx_scores(importer *im, const value *output);

/* For a binary cross-entropy, or else a categorical one. */
kt_tensor *onnx_logits_of(kt_tensor *probabilities, const output_scores *scores, bool is_binary);

#endif
