/* Saving the variables to memory, as the safetensors file that any other target would write. */
#include "runtime/bare/bare.h"
#include "runtime/safetensors.h"

static void put_name(kt_rt_writer *out, const char *name) {
    static const char hex[] = "0123456789abcdef";
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if (*c < ' ' || *c == '"' || *c == '\\') kt_rt_put_text(out, "\\");
        if (*c < ' ')
            kt_rt_put(out, (char[]){'u', '0', '0', hex[*c / 16], hex[*c % 16]}, 5);
        else
            kt_rt_put(out, c, 1);
    }
}

static void put_entry(kt_rt_writer *out, const kt_rt_variable *variable, size_t offset) {
    kt_rt_put_text(out, "\"");
    put_name(out, variable->name);
    kt_rt_put_text(out, "\":{\"dtype\":\"");
    kt_rt_put_text(out, safetensors_dtypes[variable->dtype]);
    kt_rt_put_text(out, "\",\"shape\":[");
    for (int axis = 0; axis < variable->rank; axis++) {
        if (axis) kt_rt_put_text(out, ",");
        kt_rt_put_number(out, (uint64_t)variable->shape[axis]);
    }
    kt_rt_put_text(out, "],\"data_offsets\":[");
    kt_rt_put_number(out, offset);
    kt_rt_put_text(out, ",");
    kt_rt_put_number(out, offset + kt_rt_variable_bytes(variable));
    kt_rt_put_text(out, "]}");
}

/* Lists the variables in `header`, and their values in `data`. */
static void put_variables(const kt_instance *instance, kt_rt_writer *header, kt_rt_writer *data) {
    kt_rt_put_text(header, "{");
    for (size_t width = WIDEST_ELEMENT; width; width /= 2) {
        for (int i = 0; i < instance->program->variable_count; i++) {
            const kt_rt_variable *variable = &instance->program->variables[i];
            if (kt_dtype_size((kt_dtype)variable->dtype) != width) continue;
            if (header->length > 1) kt_rt_put_text(header, ",");
            put_entry(header, variable, data->length);
            kt_rt_put(data, instance->frame.variables[i], kt_rt_variable_bytes(variable));
        }
    }
    kt_rt_put_text(header, "}");
    while (header->length % WIDEST_ELEMENT)
        kt_rt_put_text(header, " ");
}

kt_status kt_instance_save_to_memory(kt_instance *instance, void *data, size_t capacity,
                                     size_t *bytes) {
    if (!instance) return KT_ERROR_ARGUMENT;
    kt_rt_writer header = {0}, values = {0};
    put_variables(instance, &header, &values);
    uint64_t length = header.length;
    size_t total = sizeof length + header.length + values.length;
    if (bytes) *bytes = total;
    instance->error = NULL;
    if (!data) return KT_OK;
    if (total > capacity) {
        instance->error =
            "cannot save '<memory>': the checkpoint is larger than the capacity given";
        return KT_ERROR_ARGUMENT;
    }
    kt_rt_put(&(kt_rt_writer){data, capacity, 0}, &length, sizeof length);
    char *start = (char *)data + sizeof length;
    put_variables(instance, &(kt_rt_writer){start, header.length, 0},
                  &(kt_rt_writer){start + header.length, values.length, 0});
    return KT_OK;
}
