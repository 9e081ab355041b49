/* A load takes all of a file or nothing of it, yet never holds a second copy of the variables.
 *
 * So it reads the file twice. The first time it keeps nothing but new arrays, and meets every fault
 * that the file has. The second time it reads straight into the variables. */
#include "runtime/load.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void kt_rt_describe_failure(kt_message *error, const char *verb, const char *path,
                            const char *tensor, const char *cause) {
    if (error)
        snprintf(error->text, sizeof error->text, "cannot %s '%.160s': %s%.120s%s%.200s", verb,
                 path ? path : "", tensor ? "tensor '" : "", tensor ? tensor : "",
                 tensor ? "': " : "", cause);
}

static int load_by_name(const void *a, const void *b) {
    return strcmp((*(kt_rt_tensor_entry *const *)a)->name, (*(kt_rt_tensor_entry *const *)b)->name);
}

static const char *load_sort(kt_rt_tensor_source *source) {
    source->by_name = calloc(source->count + 1, sizeof(kt_rt_tensor_entry *));
    if (!source->by_name) return kt_rt_out_of_memory;
    for (size_t i = 0; i < source->count; i++)
        source->by_name[i] = &source->tensors[i];
    qsort(source->by_name, source->count, sizeof(kt_rt_tensor_entry *), load_by_name);
    for (size_t i = 1; i < source->count; i++) {
        if (load_by_name(&source->by_name[i - 1], &source->by_name[i]) != 0) continue;
        source->culprit = source->by_name[i]->name;
        return "the file has it twice";
    }
    return NULL;
}

kt_rt_tensor_entry *kt_rt_find_tensor(const kt_rt_tensor_source *source, const char *name) {
    const kt_rt_tensor_entry *key = &(kt_rt_tensor_entry){.name = name};
    kt_rt_tensor_entry **found =
        bsearch(&key, source->by_name, source->count, sizeof(kt_rt_tensor_entry *), load_by_name);
    return found ? *found : NULL;
}

/* One tensor on its way to one variable. */
typedef struct {
    const char *name;
    const kt_rt_tensor_entry *tensor;
    kt_array *variable; /* NULL for one that is to be added */
    kt_array *fresh;    /* the array that the variable gets; NULL if it is overwritten */
} load_transfer;

typedef struct {
    kt_store *store;
    kt_rt_tensor_source *source;
    load_transfer *transfers;
    size_t count;
    size_t matched_count; /* of the transfers, those that are not the random generator's */
    const char *lacked, *passed_over; /* the first name of each kind */
    char cause[200];
} load_plan;

/* Matching names and types */

/* A graph that drew its first weights has these two, and its object only if its functions draw. */
static bool load_is_generator(const char *name) {
    return strcmp(name, KT_RT_RANDOM_SEED) == 0 || strcmp(name, KT_RT_RANDOM_CALLS) == 0;
}

/* Appends to the cause, as far as it has room. */
static void load_describe(load_plan *plan, const char *before, const kt_buffer *type) {
    size_t room = sizeof plan->cause, at = strlen(plan->cause);
    at +=
        (size_t)snprintf(plan->cause + at, room - at, "%s%s[", before, kt_dtype_name(type->dtype));
    for (int32_t axis = 0; axis < type->rank && at < room; axis++)
        at += (size_t)snprintf(plan->cause + at, room - at, "%s%" PRId64, axis ? "," : "",
                               type->shape[axis]);
    if (at < room) snprintf(plan->cause + at, room - at, "]");
}

static const char *load_add_transfer(load_plan *plan, const char *name, kt_rt_tensor_entry *tensor,
                                     kt_array *variable) {
    if (!tensor->dtype) return "its dtype is not one that Keratin has";
    if (kt_array_is_read_only(variable)) return "the variable is read-only";
    tensor->is_used = true;
    plan->transfers[plan->count++] = (load_transfer){name, tensor, variable, NULL};
    plan->matched_count += !load_is_generator(name);
    if (!variable) return NULL;

    const kt_buffer from = kt_rt_entry_type(tensor), *to = kt_rt_array_type(variable);
    bool widens = to->dtype == KT_F32 && (from.dtype == KT_F16 || from.dtype == KT_BF16);
    if ((to->dtype == from.dtype || widens) && to->rank == from.rank &&
        memcmp(to->shape, from.shape, (size_t)from.rank * sizeof *from.shape) == 0)
        return NULL;
    load_describe(plan, "the file has ", &from);
    load_describe(plan, ", but the variable is ", to);
    return plan->cause;
}

static const char *load_match_variable(load_plan *plan, const char *name) {
    kt_rt_tensor_source *source = plan->source;
    kt_array *variable = kt_store_find(plan->store, name);
    kt_rt_tensor_entry *tensor = kt_rt_find_tensor(source, name);
    if (!tensor && source->find_tied) {
        const char *cause = source->find_tied(source, name, kt_rt_array_type(variable), &tensor);
        if (cause) return cause;
    }
    source->culprit = name;
    if (tensor) return load_add_transfer(plan, name, tensor, variable);
    bool is_optional = load_is_generator(name) && !kt_rt_find_tensor(source, KT_RT_RANDOM_SEED) &&
                       !kt_rt_find_tensor(source, KT_RT_RANDOM_CALLS);
    if (!plan->lacked && !is_optional) plan->lacked = name;
    return NULL;
}

static const char *load_match_extra(load_plan *plan, kt_rt_tensor_entry *tensor) {
    const kt_load_options *options = &plan->source->options;
    const char *name = plan->source->culprit = tensor->name;
    if (options->add_extra && !kt_store_find(plan->store, name))
        return load_add_transfer(plan, name, tensor, NULL);
    if (tensor->is_used || load_is_generator(name) ||
        strncmp(name, KT_RT_CONSTANT_PREFIX, strlen(KT_RT_CONSTANT_PREFIX)) == 0)
        return NULL;
    if (!plan->passed_over) plan->passed_over = name;
    return options->ignore_extra ? NULL : "the file has it, but there is no such variable";
}

static const char *load_match(load_plan *plan) {
    kt_rt_tensor_source *source = plan->source;
    size_t variable_count = kt_store_count(plan->store);
    plan->transfers = calloc(variable_count + source->count + 1, sizeof *plan->transfers);
    const char *cause = plan->transfers ? NULL : kt_rt_out_of_memory;
    for (size_t i = 0; !cause && i < variable_count; i++)
        cause = load_match_variable(plan, kt_store_name(plan->store, i));
    for (size_t i = 0; !cause && i < source->count; i++)
        cause = load_match_extra(plan, &source->tensors[i]);
    if (cause || !plan->lacked) return cause;

    source->culprit = plan->lacked;
    if (!source->options.allow_missing) return "the file lacks it";
    if (plan->matched_count || !source->options.ignore_extra) return NULL;
    source->culprit = NULL;
    if (!plan->passed_over) return "no name matches: the file has no variables";
    snprintf(plan->cause, sizeof plan->cause,
             "no name matches: the file has such as '%.64s', and the variables such as '%.64s'",
             plan->passed_over, plan->lacked);
    return plan->cause;
}

/* Reading */

/* The halves fill the first half of the data, so it starts at the end. */
static void load_widen(const kt_buffer *value, kt_dtype from) {
    char *data = value->data;
    for (size_t i = kt_buffer_bytes(value) / sizeof(float); i--;) {
        uint16_t half;
        memcpy(&half, data + i * sizeof half, sizeof half);
        float wide = from == KT_F16 ? kt_rt_f16_to_f32(half) : kt_rt_bf16_to_f32(half);
        memcpy(data + i * sizeof wide, &wide, sizeof wide);
    }
}

static const char *load_read(kt_rt_tensor_source *source, const kt_rt_tensor_entry *tensor,
                             kt_array *into) {
    const kt_buffer *value = kt_rt_array_type(into);
    const char *cause = source->read(source, tensor, kt_rt_array_borrow(into, true));
    if (!cause && value->dtype != tensor->dtype) load_widen(value, tensor->dtype);
    kt_rt_array_return(into, true);
    return cause;
}

/* Those who share a variable's array must see the new value in it, so it cannot be exchanged. */
static bool load_can_map(const kt_rt_tensor_source *source, const load_transfer *transfer) {
    const kt_array *variable = transfer->variable;
    return source->options.map && strcmp(transfer->name, transfer->tensor->name) == 0 &&
           (!variable || (kt_rt_array_type(variable)->dtype == transfer->tensor->dtype &&
                          !kt_rt_array_is_shared(variable)));
}

static const char *load_prepare(kt_rt_tensor_source *source, load_transfer *transfer) {
    const kt_rt_tensor_entry *tensor = transfer->tensor;
    source->culprit = transfer->name;
    const char *cause =
        load_can_map(source, transfer) ? source->map(source, tensor, &transfer->fresh) : NULL;
    if (cause || transfer->fresh) return cause;
    if (transfer->variable) return source->read(source, tensor, NULL);
    transfer->fresh = kt_array_new(tensor->dtype, tensor->rank, tensor->shape, NULL);
    return transfer->fresh ? load_read(source, tensor, transfer->fresh) : kt_rt_out_of_memory;
}

/* Adding can run out of memory, so it comes before the first value is overwritten. */
static const char *load_commit(load_plan *plan) {
    const load_transfer *end = plan->transfers + plan->count;
    for (const load_transfer *t = plan->transfers; t < end; t++)
        if (!t->variable && kt_store_add(plan->store, t->name, t->fresh) == KT_ERROR_MEMORY)
            return kt_rt_out_of_memory;

    const char *cause = NULL;
    for (const load_transfer *t = plan->transfers; !cause && t < end; t++) {
        plan->source->culprit = t->name;
        if (!t->fresh)
            cause = load_read(plan->source, t->tensor, t->variable);
        else if (t->variable)
            kt_rt_store_replace(plan->store, t->name, t->fresh);
    }
    kt_rt_store_note_load(plan->store);
    if (!cause) return NULL;
    snprintf(plan->cause, sizeof plan->cause,
             "%.100s, on a second reading; the variables are now partly overwritten", cause);
    return plan->cause;
}

static const char *load_refusal(const kt_store *store, kt_rt_tensor_source *source,
                                const kt_load_options *options) {
    if (!store || !source->path) return "the store or the path is NULL";
    if (!kt_rt_read_options(&source->options, sizeof source->options, options))
        return "the options set a field that this runtime does not know";
    if (source->options.ignore_extra && source->options.add_extra)
        return "ignore_extra and add_extra exclude each other";
    return source->options.map && !source->map ? "only a safetensors file can be mapped" : NULL;
}

kt_status kt_rt_load(kt_store *store, kt_rt_tensor_source *source, const kt_load_options *options,
                     kt_message *error) {
    load_plan plan = {.store = store, .source = source};
    const char *refusal = load_refusal(store, source, options);
    const char *cause = refusal ? refusal : source->open(source);
    if (!cause) cause = load_sort(source);
    if (!cause) cause = load_match(&plan);
    for (size_t i = 0; !cause && i < plan.count; i++)
        cause = load_prepare(source, &plan.transfers[i]);
    if (!cause) cause = load_commit(&plan);

    for (size_t i = 0; i < plan.count; i++)
        kt_array_release(plan.transfers[i].fresh);
    free(plan.transfers);
    free(source->by_name);
    if (!cause) return KT_OK;
    kt_rt_describe_failure(error, "load", source->path, source->culprit, cause);
    if (refusal) return KT_ERROR_ARGUMENT;
    return cause == kt_rt_out_of_memory ? KT_ERROR_MEMORY : KT_ERROR_FILE;
}
