#include "frontend/scan.h"

#include <string.h>

scan_builder scan_begin(kt_graph *g) {
    scan_builder scan = {g, g->node_count};
    scan.index = ir_parameter(g, (ir_type){.dtype = KT_I64}, NULL);
    return scan;
}

kt_tensor *scan_add_carry(scan_builder *scan, kt_tensor *initial) {
    kt_tensor *carry = ir_parameter(scan->g, initial->type, NULL);
    PUSH(&scan->g->memory, scan->initial, initial);
    PUSH(&scan->g->memory, scan->carries, carry);
    return carry;
}

kt_tensor *scan_add_sequence(scan_builder *scan, kt_tensor *sequence) {
    ir_type type = sequence->type;
    if (!type.rank) return ir_fail(scan->g, "a sequence cannot be a scalar");
    memmove(type.dims, type.dims + 1, --type.rank * sizeof(kt_dim));
    kt_tensor *element = ir_parameter(scan->g, type, NULL);
    PUSH(&scan->g->memory, scan->sequences, sequence);
    PUSH(&scan->g->memory, scan->elements, element);
    return element;
}

void scan_add_next(scan_builder *scan, kt_tensor *value) {
    PUSH(&scan->g->memory, scan->next, value);
}

void scan_add_output(scan_builder *scan, kt_tensor *value) {
    PUSH(&scan->g->memory, scan->outputs, value);
}

kt_tensor *scan_end(scan_builder *scan, kt_dim length, bool reverse) {
    kt_graph *g = scan->g;
    kt_list parameters = joined(g, KT_LIST(scan->index), AS_LIST(scan->carries));
    parameters = joined(g, parameters, AS_LIST(scan->elements));
    kt_list results = joined(g, AS_LIST(scan->next), AS_LIST(scan->outputs));
    kt_list operands = joined(g, AS_LIST(scan->initial), AS_LIST(scan->sequences));
    const ir_region *body = ir_close_region(g, scan->first_id, parameters, results, KT_NO_TENSORS);
    return ir_scan(g, length, scan->carries.count, operands, body, reverse);
}
