/* Loading the variables from a safetensors file in memory: all of them, or none.
 *
 * The file may lie in flash, while JSON is decoded in place. So the members of its header are
 * copied to the stack, one at a time. Functions here return the cause of a failure, or NULL. */
#include "runtime/bare/bare.h"
#include "runtime/json.h"
#include "runtime/safetensors.h"

#include <string.h>

enum { LONGEST_MEMBER = 400 };

typedef struct {
    kt_instance *instance;
    const char *data; /* what follows the header */
    size_t data_bytes;
    const char *culprit; /* the tensor that a failure is about, if any */
    char member[LONGEST_MEMBER + 1];
} loader;

static bool is_generator(const char *name) {
    return strcmp(name, KT_RT_RANDOM_SEED) == 0 || strcmp(name, KT_RT_RANDOM_CALLS) == 0;
}

/* The comma or the brace that ends the member at `at`, or else `end`. */
static const char *member_end(const char *at, const char *end) {
    bool is_quoted = false;
    for (int depth = 0; at < end; at++) {
        if (*at == '"') is_quoted = !is_quoted;
        if (is_quoted && *at == '\\' && at + 1 < end) at++;
        if (is_quoted) continue;
        if (!depth && (*at == ',' || *at == '}')) break;
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    }
    return at;
}

static const char *match_tensor(loader *l, int number, const kt_rt_tensor_header *tensor) {
    const kt_rt_variable *variable = &l->instance->program->variables[number];
    kt_rt_slot *slot = &l->instance->slots[number];
    bool widens =
        variable->dtype == KT_F32 && (tensor->dtype == KT_F16 || tensor->dtype == KT_BF16);
    if (slot->source) return "the file has it twice";
    if (tensor->dtype != variable->dtype && !widens) return "the variable has another dtype";
    if (tensor->rank != variable->rank ||
        memcmp(tensor->shape, variable->shape, (size_t)tensor->rank * sizeof(int64_t)) != 0)
        return "the variable has another shape";
    size_t bytes = kt_rt_variable_count(variable) * kt_dtype_size(tensor->dtype);
    if (tensor->range[1] - tensor->range[0] != (int64_t)bytes)
        return "its data_offsets do not fit its shape";
    if (tensor->range[1] > (int64_t)l->data_bytes) return "the file ends before its data does";
    slot->source = l->data + tensor->range[0];
    slot->source_dtype = tensor->dtype;
    return NULL;
}

static const char *read_member(loader *l, const char *start, size_t length) {
    size_t kept = length < LONGEST_MEMBER ? length : LONGEST_MEMBER;
    memcpy(l->member, start, kept);
    l->member[kept] = '\0';
    l->culprit = NULL;
    kt_rt_json json = {l->member, NULL};
    if (!kt_rt_json_peek(&json)) return NULL; /* the header of no tensors */
    const char *name = kt_rt_json_key(&json);
    if (!json.fault && strcmp(name, KT_RT_METADATA_KEY) == 0) return NULL;
    if (!json.fault) l->culprit = name;
    if (kept < length) return "an entry of its header is longer than 400 bytes";

    kt_rt_tensor_header tensor = safetensors_read_tensor(&json);
    kt_rt_json_end(&json, l->member + kept);
    if (json.fault) return json.fault;
    int number = kt_rt_find_variable(l->instance, name);
    if (number >= 0) return match_tensor(l, number, &tensor);
    return is_generator(name) ? NULL : "the file has it, but there is no such variable";
}

static const char *read_header(loader *l, const char *file, size_t bytes) {
    uint64_t length = 0;
    if (file && bytes > sizeof length) memcpy(&length, file, sizeof length);
    if (!length || file[sizeof length] != '{') return "it is not a safetensors file";
    if (length > bytes - sizeof length) return "the file ends inside its header";
    l->data = file + sizeof length + length;
    l->data_bytes = bytes - (size_t)(l->data - file);
    for (const char *at = file + sizeof length; *at != '}';) {
        const char *start = at + 1;
        at = member_end(start, l->data);
        if (at == l->data) return "it is not valid JSON";
        const char *cause = read_member(l, start, (size_t)(at - start));
        if (cause) return cause;
    }
    for (int i = 0; i < l->instance->program->variable_count; i++) {
        l->culprit = l->instance->program->variables[i].name;
        if (!l->instance->slots[i].source && !is_generator(l->culprit)) return "the file lacks it";
    }
    return NULL;
}

static void fill_variable(void *data, const kt_rt_variable *variable, const kt_rt_slot *slot) {
    if (slot->source_dtype == variable->dtype) {
        memcpy(data, slot->source, kt_rt_variable_bytes(variable));
        return;
    }
    for (size_t i = kt_rt_variable_count(variable); i--;) {
        uint16_t half;
        memcpy(&half, slot->source + i * sizeof half, sizeof half);
        ((float *)data)[i] =
            slot->source_dtype == KT_F16 ? kt_rt_f16_to_f32(half) : kt_rt_bf16_to_f32(half);
    }
}

kt_status kt_instance_load_from_memory(kt_instance *instance, const void *data, size_t bytes) {
    if (!instance) return KT_ERROR_ARGUMENT;
    loader l = {.instance = instance};
    const char *cause = read_header(&l, data, bytes);
    for (int i = 0; i < instance->program->variable_count; i++) {
        kt_rt_slot *slot = &instance->slots[i];
        if (!cause && slot->source) {
            fill_variable(instance->frame.variables[i], &instance->program->variables[i], slot);
            slot->version++;
        }
        slot->source = NULL;
    }
    instance->error = NULL;
    if (!cause) return KT_OK;

    kt_rt_writer out = kt_rt_begin_error(instance);
    kt_rt_put_text(&out, "cannot load '<memory>': ");
    if (l.culprit) {
        kt_rt_put_text(&out, "tensor '");
        kt_rt_put_text(&out, l.culprit);
        kt_rt_put_text(&out, "': ");
    }
    kt_rt_put_text(&out, cause);
    return KT_ERROR_FILE;
}
