/* Graphs that once compiled wrongly, as small as they could be made. */
#include <criterion/criterion.h>

#include "ir/build.h"
#include "keratin/keratin.h"
#include "tests/fuzz/fuzz.h"

static kt_graph *g;

static void set_up(void) {
    g = kt_graph_new();
}

static void tear_down(void) {
    kt_graph_free(g);
}

TestSuite(regressions, .init = set_up, .fini = tear_down);

#define INPUT(name, ...) kt_placeholder(g, name, KT_F32, KT_SHAPE(__VA_ARGS__))

static void check(kt_list outputs, kt_list updates) {
    ir_function function = fuzz_function(g, outputs, updates, true);
    cr_assert_not_null(function.body, "%s", kt_graph_error(g));
    verdict result = {0};
    fuzz_check(&function, 0, &result);
    cr_assert_eq(result.kind, FAULT_NONE, "on %s: %s", result.cpu, result.message);
}

Test(regressions, an_outer_product_under_a_fold_reads_only_its_operands) {
    kt_tensor *products = ir_dot(INPUT("x", 5), KT_INTS(0), INPUT("y", 3, 9), KT_INTS(1, 2), 3);
    check(KT_LIST(ir_fold(products, KT_SHAPE(11, 9), 0, KT_INTS(3), KT_INTS(2), KT_INTS(1))),
          KT_NO_TENSORS);
}
