/* Where each buffer lies at run time. */
#include <stddef.h>

#include "codegen/data.h"
#include "codegen/entry.h"
#include "codegen/flow.h"

cg_value slot_at(codegen *cg, cg_value slots, int64_t number) {
    return cg_address(cg, cg_int_type(cg, 64), slots, cg_i64(cg, number));
}

cg_value bytes_past(codegen *cg, cg_value base, int64_t offset) {
    return cg_address(cg, cg_int_type(cg, 8), base, cg_i64(cg, offset));
}

cg_value pointer_at(codegen *cg, cg_value base, int64_t offset) {
    return cg_load(cg, cg_pointer_type(cg), bytes_past(cg, base, offset));
}

cg_value host_address(codegen *cg, uintptr_t address) {
    return LLVMConstIntToPtr(cg_i64(cg, (int64_t)address), cg_pointer_type(cg));
}

static cg_value constant_address(flow *f, const buffer *b) {
    cg_value address = map_get_at(&f->code->constants, b);
    if (address) return address;
    address = module_data(f->cg, f->code->plan, b->source->data, buffer_bytes(f->code->p, b));
    map_put_at(f->cg->memory, &f->code->constants, b, address);
    return address;
}

/* A next state stays in the workspace until the call has succeeded, so that the caller may give one
 * buffer for it and for the present state. */
static int64_t waiting_place(const program *p, size_t state) {
    return p->workspace_bytes + state_offset(&p->function, state);
}

int64_t program_workspace_bytes(const program *p) {
    return waiting_place(p, p->function.state_count);
}

size_t first_next_state(const program *p) {
    return p->function.body->parameters.count + plain_output_count(&p->function);
}

static cg_value in_workspace(flow *f, int64_t offset) {
    return bytes_past(f->cg, pointer_at(f->cg, f->instance, offsetof(kt_rt_frame, workspace)),
                      offset);
}

static cg_value argument_address(flow *f, size_t number) {
    const program *p = f->code->p;
    if (number < first_next_state(p)) return pointer_at(f->cg, f->arguments, 8 * (int64_t)number);
    return in_workspace(f, waiting_place(p, number - first_next_state(p)));
}

cg_value address_of(flow *f, const buffer *b) {
    codegen *cg = f->cg;
    if (b->storage)
        return cg_address(cg, cg_memory_type(cg, b->dtype), address_of(f, b->storage),
                          cg_index(&f->scope, b->offset));
    switch (b->home) {
    case HOME_ARGUMENT: return argument_address(f, b->place);
    case HOME_CONSTANT: return constant_address(f, b);
    case HOME_VARIABLE:
        return pointer_at(cg, pointer_at(cg, f->instance, offsetof(kt_rt_frame, variables)),
                          8 * module_variable(cg, f->code->plan, b->source));
    case HOME_DERIVED:
        return bytes_past(cg, pointer_at(cg, f->instance, offsetof(kt_rt_frame, derived)),
                          f->code->derived_offset + b->place);
    case HOME_SCRATCH: {
        cg_value own = cg_mul(cg, f->worker, cg_i64(cg, f->code->plan->sizes.scratch_bytes));
        cg_value all = pointer_at(cg, f->instance, offsetof(kt_rt_frame, scratch));
        return bytes_past(cg, cg_address(cg, cg_int_type(cg, 8), all, own), b->place);
    }
    default: return in_workspace(f, b->place);
    }
}
