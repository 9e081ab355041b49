#include "frontend/ops/rejection.h"

#include <math.h>

#include "frontend/formula.h"
#include "keratin/control.h"
#include "keratin/reduce.h"

enum { ATTEMPT, VALUE, IS_PENDING }; /* the carries */

typedef struct {
    random_source from;
    proposer *propose;
    const void *parameters;
} rejection;

static kt_tensor *any_is_pending(void *user, kt_list carries) {
    (void)user;
    return kt_any(carries.items[IS_PENDING], NULL);
}

static void attempt(void *user, kt_list carries, kt_results *results) {
    const rejection *r = user;
    kt_tensor *is_pending = carries.items[IS_PENDING];
    proposal next = r->propose(random_fork(r->from, carries.items[ATTEMPT]), r->parameters);
    kt_yield(results, KT_LIST(plus(carries.items[ATTEMPT], 1),
                              ir_select(is_pending, next.value, carries.items[VALUE]),
                              except_where(next.is_accepted, is_pending)));
}

kt_tensor *draw_by_rejection(random_source from, kt_tensor *is_wanted, proposer *propose,
                             const void *parameters) {
    kt_graph *g = is_wanted->graph;
    kt_tensor *unset = ir_broadcast(ir_number(g, KT_F64, NAN), ir_shape(is_wanted));
    rejection r = {from, propose, parameters};
    kt_list first = KT_LIST(ir_number(g, KT_I64, 0), unset, is_wanted);
    kt_list last = kt_while_loop(any_is_pending, attempt, &r, first, NULL);
    return ir_failed(g) ? &g->poison : last.items[VALUE];
}
