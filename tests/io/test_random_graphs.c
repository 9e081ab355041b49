/* The fuzzer's functions, over every op, through a file and back. */
#include <stdlib.h>

#include "folder.h"
#include "ir/print.h"
#include "tests/fuzz/fuzz.h"

TestSuite(random_graphs, .init = enter_empty_folder, .fini = remove_folder);

static const char *listing_of(arena *memory, const ir_function *function) {
    text out = {memory};
    ir_print_function(&out, function);
    return text_string(&out);
}

static void check_seed(kt_graph *g, kt_graph *loaded, int seed) {
    ir_function function = fuzz_generate(g, seed);
    cr_assert(function.body && PUSH(&g->memory, g->functions, function));
    cr_assert_eq(kt_graph_save(g, "a.ktg", NULL), KT_OK, "%d: %s", seed, kt_graph_error(g));
    fuzz_register_ops(loaded);
    cr_assert_eq(kt_graph_load(loaded, "a.ktg"), KT_OK, "%d: %s", seed, kt_graph_error(loaded));
    cr_assert_eq(kt_graph_save(loaded, "b.ktg", NULL), KT_OK);
    cr_expect(same_files("a.ktg", "b.ktg") && same_files("a.safetensors", "b.safetensors"), "%d",
              seed);
    cr_expect_str_eq(listing_of(&g->memory, loaded->functions.items),
                     listing_of(&g->memory, &function), "%d", seed);
}

Test(random_graphs, come_back_as_they_were) {
    const char *asked = getenv("KERATIN_TEST_GRAPHS");
    int count = asked ? (int)strtol(asked, NULL, 10) : 150;
    for (int seed = 0; seed < count; seed++) {
        kt_graph *g = kt_graph_new(), *loaded = kt_graph_new();
        check_seed(g, loaded, seed);
        kt_graph_free(g);
        kt_graph_free(loaded);
    }
}
