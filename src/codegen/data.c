#include "codegen/data.h"

#include <string.h>

#include "codegen/structs.h"
#include "ir/function.h"
#include "runtime/for_compiler.h"

/* Each level evaluates its own copy of a constant, and none is larger than this. */
enum { MOST_COMPARED_BYTES = 1 << 16 };

/* Longer than 8 bytes, since LLVM gives a shorter name in a COFF file without its terminator. */
static const char *data_name(codegen *cg, const module_plan *plan) {
    return text_format(cg->memory, "data.of.%s", plan->name);
}

void copy_piece(void *to, const data_piece *piece) {
    if (piece->layout)
        kt_rt_pack(piece->layout, piece->dtype, to, piece->data);
    else if (piece->bytes)
        memcpy(to, piece->data, piece->bytes);
}

static const data_piece *place_piece(arena *memory, module_plan *plan, data_piece wanted) {
    bool is_small = wanted.bytes && wanted.bytes <= MOST_COMPARED_BYTES && !wanted.layout;
    map *known = is_small ? &plan->pieces_by_contents : &plan->pieces_by_address;
    const void *address[] = {wanted.data, wanted.layout};
    const void *key = is_small ? wanted.data : (const void *)address;
    size_t key_bytes = is_small ? (size_t)wanted.bytes : sizeof address;
    data_piece *piece = map_get(known, key, key_bytes);
    if (piece) return piece;

    wanted.offset = plan->data_bytes;
    piece = arena_copy(memory, &wanted, 1, sizeof *piece);
    plan->data_bytes += round_up(wanted.bytes, KT_RT_ALIGNMENT);
    PUSH(memory, plan->data, *piece);
    map_put(memory, known, key, key_bytes, piece);
    return piece;
}

static cg_value piece_address(codegen *cg, module_plan *plan, data_piece wanted) {
    const char *name = data_name(cg, plan);
    cg_value all = LLVMGetNamedGlobal(cg->module, name);
    if (!all) all = LLVMAddGlobal(cg->module, LLVMArrayType2(cg_int_type(cg, 8), 0), name);
    cg_value offset = cg_size(cg, place_piece(cg->memory, plan, wanted)->offset);
    return LLVMConstGEP2(cg_int_type(cg, 8), all, &offset, 1);
}

cg_value module_data(codegen *cg, module_plan *plan, const void *data, int64_t size) {
    return piece_address(cg, plan, (data_piece){data, .bytes = size});
}

cg_value module_tensor(codegen *cg, module_plan *plan, const kt_tensor *like, const void *data,
                       const kt_rt_layout *layout) {
    if (layout && !layout->rank) layout = NULL;
    int64_t elements = layout ? layout->elements : most_elements(like);
    int64_t size = elements * (int64_t)kt_dtype_size(like->type.dtype);
    return piece_address(cg, plan, (data_piece){data, 0, size, layout, like->type.dtype});
}

const char *define_data(machine *m, const module_plan *plan, bool with_contents) {
    codegen *cg = machine_codegen(m);
    const char *name = data_name(cg, plan);
    cg_value declared = LLVMGetNamedGlobal(cg->module, name);
    if (!declared) return NULL;

    size_t size = MAX(plan->data_bytes, 1);
    cg_value contents = LLVMConstNull(LLVMArrayType2(cg_int_type(cg, 8), size));
    if (with_contents) {
        char *all = NEW_ARRAY(cg->memory, char, size);
        FOR_EACH (piece, plan->data)
            copy_piece(all + piece->offset, piece);
        contents = LLVMConstStringInContext2(cg->context, all, size, true);
    }
    cg_value defined = cg_global(cg, contents);
    LLVMSetLinkage(defined, LLVMInternalLinkage);
    LLVMSetAlignment(defined, KT_RT_ALIGNMENT);
    LLVMReplaceAllUsesWith(declared, defined);
    LLVMDeleteGlobal(declared);
    LLVMSetValueName2(defined, name, strlen(name));
    return name;
}

int64_t module_variable(codegen *cg, module_plan *plan, const buffer *b) {
    const kt_tensor *variable = b->source;
    size_t length = strlen(variable->text), number = plan->variables.count;
    const size_t *known = map_get(&plan->variable_numbers, variable->text, length);
    if (known) return (int64_t)*known;
    PUSH(cg->memory, plan->variables, variable);
    PUSH(cg->memory, plan->layouts, b->layout);
    map_put(cg->memory, &plan->variable_numbers, variable->text, length,
            arena_copy(cg->memory, &number, 1, sizeof number));
    return (int64_t)number;
}

/* Zeros need no room. */
static cg_value initial_value(codegen *cg, module_plan *plan, const kt_tensor *variable,
                              const kt_rt_layout *layout) {
    const kt_array *array = kt_store_find(plan->store, variable->text);
    const kt_buffer *stored = plan->embeds_variables ? kt_array_buffer(array) : NULL;
    for (size_t i = 0, size = stored ? kt_buffer_bytes(stored) : 0; i < size; i++)
        if (((const char *)stored->data)[i])
            return module_tensor(cg, plan, variable, stored->data, layout);
    return LLVMConstNull(cg_pointer_type(cg));
}

static cg_value emit_layout(codegen *cg, module_plan *plan, const kt_rt_layout *layout) {
    if (!layout) return LLVMConstNull(cg_pointer_type(cg));
    return module_data(cg, plan, layout, sizeof *layout);
}

cg_value emit_variable_table(codegen *cg, module_plan *plan) {
    map written = {0};
    FOR_EACH (p, plan->programs)
        ir_note_assigned(cg->memory, &(*p)->function, &written);
    VECTOR(cg_value) rows = {0};
    FOR_EACH (variable, plan->variables) {
        const ir_type *type = &(*variable)->type;
        cg_value shape[KT_MAX_RANK];
        for (int axis = 0; axis < type->rank; axis++)
            shape[axis] = cg_i64(cg, type->dims[axis]);
        const kt_rt_layout *layout = plan->layouts.items[rows.count];
        bool is_written = map_get(&written, (*variable)->text, strlen((*variable)->text));
        cg_value row = cg_constant_struct(
            cg, STRUCT_VARIABLE,
            VALUES(cg_string(cg, (*variable)->text), cg_i64(cg, type->dtype),
                   cg_i64(cg, type->rank),
                   cg_global(cg, LLVMConstArray2(cg_int_type(cg, 64), shape, type->rank)),
                   initial_value(cg, plan, *variable, layout), cg_i64(cg, is_written),
                   emit_layout(cg, plan, layout)));
        PUSH(cg->memory, rows, row);
    }
    return cg_global(cg,
                     LLVMConstArray2(cg_struct_type(cg, STRUCT_VARIABLE), rows.items, rows.count));
}
