#include "driver/pipeline.h"

#include "ir/print.h"
#include "ir/prune.h"
#include "ir/verify.h"
#include "lower/lower.h"
#include "rewrite/passes.h"
#include "schedule/passes.h"

static const ir_region *prune_results(arena *scratch, const ir_function *function) {
    return ir_prune(scratch, function->graph, function->body, true);
}

static const struct {
    const char *name;
    const ir_region *(*run)(arena *, const ir_function *);
    const ir_region *(*run_for)(arena *, const ir_function *, const target *); /* in its place */
} tensor_passes[] = {
    {"sums", add_sparsely},
    {"steps", .run_for = narrow_step_sizes},
    {"simplify", simplify},
    {"prune", prune_results},
    {"exits", exit_early},
    {"crop", crop_unread},
    {"convolutions", choose_convolutions},
    {"scans", hoist_scan_products},
    {"narrow", .run_for = narrow_products},
    {"reassociate", reassociate},
    {"taps", skip_padding},
    {"winograd", use_winograd},
    {"selections", expose_selections},
    {"simplify", simplify},
    {"prune", prune_results},
};

typedef struct {
    const char *name;
    void (*run)(program *);
} program_pass;

static void hoist_and_precompute(program *p) {
    hoist_invariants(p);
    precompute_constants(p);
}

static const program_pass early_passes[] = {
    {"lower", lower},
    {"hoist", hoist_and_precompute},
    {"subtotals", nest_subtotals},
    {"fuse", fuse_kernels},
    {"blocks", block_pairwise},
    {"loops", normalize_loops},
    {"bytes", group_byte_terms},
};

/* Between these two lists, lay_out_weights sees all the programs of a module at once. */

static const program_pass late_passes[] = {
    {"commit", order_commits},   {"decode", decode_by_panels},
    {"chain", chain_kernels},    {"split", split_reductions},
    {"tile", tile_kernels},      {"hoist-packing", hoist_and_precompute},
    {"threads", assign_threads},
};

/* So does the recompute pass, between those and these. */

static const program_pass last_passes[] = {{"memory", plan_memory}};

/* No machine holds such a tensor, and the passes count bytes and offsets without further checks. */
static void refuse_huge(kt_graph *g, kt_list nodes) {
    const int64_t most_elements = (int64_t)1 << 46;
    FOR_EACH (node, nodes) {
        if (dim_highest(&g->dims, ir_element_count(g, &(*node)->type)) > most_elements)
            ir_fail(g, "%s can have more than 2^46 elements", TYPE_TEXT(*node));
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            refuse_huge(g, (*node)->regions[i]->nodes);
    }
}

static void show_function(const pass_observer *observer, const char *pass, const program *p) {
    text listing = {p->memory};
    ir_print_function(&listing, &p->function);
    observer->dump(observer->context, pass, text_string(&listing));
}

static void show_program(const pass_observer *observer, const char *pass, const program *p) {
    text listing = {p->memory};
    program_print(&listing, p);
    observer->dump(observer->context, pass, text_string(&listing));
}

static bool has_passed(program *p, const char *pass, const pass_observer *observer) {
    if (observer) show_program(observer, pass, p);
    return !ir_failed(p->function.graph) && program_verify(p, pass);
}

static bool run_all(program *p, const program_pass *passes, size_t count,
                    const pass_observer *observer) {
    for (size_t i = 0; i < count; i++) {
        passes[i].run(p);
        if (!has_passed(p, passes[i].name, observer)) return false;
    }
    return true;
}

program *run_early_passes(arena *memory, ir_function function, const target *cpu,
                          const pass_observer *observer) {
    kt_graph *g = function.graph;
    program *p = NEW(memory, program);
    *p = (program){memory, cpu, function, &g->dims};
    refuse_huge(g, function.body->parameters);
    refuse_huge(g, function.body->nodes);
    if (ir_failed(g)) return NULL;
    if (observer) show_function(observer, "input", p);

    for (size_t i = 0; i < COUNT_OF(tensor_passes); i++) {
        p->function.body = tensor_passes[i].run
                               ? tensor_passes[i].run(memory, &p->function)
                               : tensor_passes[i].run_for(memory, &p->function, cpu);
        if (!p->function.body) return NULL;
        if (observer) show_function(observer, tensor_passes[i].name, p);
        if (!ir_verify(memory, &p->function, tensor_passes[i].name)) return NULL;
    }
    return run_all(p, early_passes, COUNT_OF(early_passes), observer) ? p : NULL;
}

bool run_late_passes(program *p, const pass_observer *observer) {
    return has_passed(p, "weights", observer) &&
           run_all(p, late_passes, COUNT_OF(late_passes), observer);
}

bool run_last_passes(program *p, const pass_observer *observer) {
    return has_passed(p, "recompute", observer) &&
           run_all(p, last_passes, COUNT_OF(last_passes), observer);
}

program *run_passes(arena *memory, ir_function function, const target *cpu) {
    program *p = run_early_passes(memory, function, cpu, NULL);
    if (p) lay_out_weights(&p, 1);
    if (!p || !run_late_passes(p, NULL)) return NULL;
    recompute_scopes(&p, 1);
    return run_last_passes(p, NULL) ? p : NULL;
}
