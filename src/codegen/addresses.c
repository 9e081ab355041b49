/* Where each buffer lies at run time. */

#include "codegen/data.h"
#include "codegen/flow.h"

cg_value slot_at(codegen *cg, cg_value slots, int64_t number) {
    return cg_address(cg, cg_int_type(cg, 64), slots, cg_size(cg, number));
}

static cg_value bytes_past(codegen *cg, cg_value base, int64_t offset) {
    return cg_address(cg, cg_int_type(cg, 8), base, cg_size(cg, offset));
}

cg_value word_at(codegen *cg, cg_value words, int64_t number) {
    return cg_address(cg, cg_size_type(cg), words, cg_size(cg, number));
}

cg_value pointer_at(codegen *cg, cg_value words, int64_t number) {
    return cg_load(cg, cg_pointer_type(cg), word_at(cg, words, number));
}

cg_value host_address(flow *f, uintptr_t address) {
    codegen *cg = f->cg;
    if (!address) return LLVMConstNull(cg_pointer_type(cg));
    cg_value table = LLVMGetNamedGlobal(cg->module, "host.addresses");
    if (!table)
        table = LLVMAddGlobal(cg->module, LLVMArrayType2(cg_pointer_type(cg), 0), "host.addresses");
    size_t number = f->code->plan->host_addresses.count;
    PUSH(cg->memory, f->code->plan->host_addresses, address);
    return pointer_at(cg, table, (int64_t)number);
}

static cg_value constant_address(flow *f, const buffer *b) {
    cg_value address = map_get_at(&f->code->constants, b);
    if (address) return address;
    address = module_tensor(f->cg, f->code->plan, b->source, b->source->data, b->layout);
    map_put_at(f->cg->memory, &f->code->constants, b, address);
    return address;
}

static cg_value in_workspace(flow *f, int64_t offset) {
    return bytes_past(f->cg, cg_frame_field(f->cg, f->instance, FRAME_WORKSPACE), offset);
}

cg_value address_of(flow *f, const buffer *b) {
    codegen *cg = f->cg;
    if (b->storage && b->storage->next_state) return address_of(f, b->storage->next_state);
    if (b->storage)
        return cg_address(cg, cg_memory_type(cg, b->dtype), address_of(f, b->storage),
                          cg_index(&f->scope, b->offset));
    switch (b->home) {
    case HOME_ARGUMENT: return pointer_at(cg, f->arguments, b->place);
    case HOME_CONSTANT: return constant_address(f, b);
    case HOME_VARIABLE:
        return pointer_at(cg, cg_frame_field(cg, f->instance, FRAME_VARIABLES),
                          module_variable(cg, f->code->plan, b));
    case HOME_DERIVED:
        return bytes_past(cg, cg_frame_field(cg, f->instance, FRAME_DERIVED),
                          f->code->derived_offset + b->place);
    case HOME_SCRATCH: {
        cg_value own = cg_mul(cg, f->worker, cg_size(cg, f->code->plan->sizes.scratch_bytes));
        cg_value all = cg_frame_field(cg, f->instance, FRAME_SCRATCH);
        return bytes_past(cg, cg_address(cg, cg_int_type(cg, 8), all, own), b->place);
    }
    default: return in_workspace(f, b->place);
    }
}

void move_buffer(flow *f, const buffer *to, const buffer *from) {
    codegen *cg = f->cg;
    cg_value destination = address_of(f, to), source = address_of(f, from);
    cg_value size =
        cg_mul(cg, cg_index(&f->scope, to->count), cg_size(cg, (int64_t)kt_dtype_size(to->dtype)));
    cg_branch differs = cg_if(cg, cg_icmp(cg, LLVMIntNE, destination, source));
    LLVMBuildMemMove(cg->builder, destination, 1, source, 1, size);
    cg_end_if(cg, differs);
}
