/* fuzz-graphs: see docs/fuzzing.md. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/print.h"
#include "tests/fuzz/worker.h"

static const char usage[] =
    "usage: fuzz-graphs [OPTION...] [FILE.ktg...]\n"
    "  --seed N     the first seed; alone, the only one (default: 0)\n"
    "  --models     count the seeds from 10^12, where the models are\n"
    "  --count N    stop after N graphs\n"
    "  --seconds S  stop after S seconds\n"
    "  --kind NAME  pass over the seeds of other kinds of graph\n"
    "  --cpu NAME   only this level (default: one for each seed, and all for a file)\n"
    "  --shrink S   the seconds to spend on shrinking a failure (default: 20)\n"
    "  --out DIR    where to write it, as seed-N.ktg (default: the current folder)\n"
    "  --print      print the graph of the first seed, and check nothing\n";

typedef struct {
    uint64_t seed, count, seconds, shrink_seconds;
    const char *kind, *cpu, *out;
    bool prints, wants_models;
    char **files;
} options;

static void print_function(const ir_function *function) {
    arena memory = {0};
    text listing = {&memory};
    if (function->body) ir_print_function(&listing, function);
    puts(function->body ? text_string(&listing) : kt_graph_error(function->graph));
    arena_free(&memory);
}

/* Failures */

typedef struct {
    uint64_t seed;
    size_t cpu;
    verdict last;
    double deadline;
} failure;

static bool fails_alike(const ir_function *candidate, void *context) {
    failure *f = context;
    if (seconds_now() > f->deadline) return false;
    verdict result = check_apart(candidate, f->seed, f->cpu);
    if (result.kind != f->last.kind) return false;
    f->last = result;
    return true;
}

static void report(const options *o, const campaign *c) {
    printf("seed %" PRIu64 " fails on %s: %s\n", c->seed, fuzz_cpu(c->cpu), c->last.message);
    if (c->last.kind == FAULT_GENERATOR || c->last.kind == FAULT_TIMEOUT || !o->shrink_seconds)
        return;
    kt_graph *g = kt_graph_new();
    failure f = {c->seed, c->cpu, c->last, seconds_now() + (double)o->shrink_seconds};
    ir_function small = fuzz_shrink(fuzz_generate(g, c->seed), fails_alike, &f);
    printf("shrunk: %s\n", f.last.message);
    print_function(&small);
    const char *path = text_format(&g->memory, "%s/seed-%" PRIu64 ".ktg", o->out, c->seed);
    printf("%s\n\n", fuzz_save(small, c->seed, path) ? path : kt_graph_error(g));
    kt_graph_free(g);
}

/* Seeds */

static void print_tally(const char *name, tally t) {
    if (t.graphs)
        printf("%-18s %7" PRIu64 " graphs, %5" PRIu64 " with threads, %6.1f ms each\n", name,
               t.graphs, t.threaded, 1e3 * t.seconds / (double)t.graphs);
}

static bool check_seeds(const options *o, int kind, int cpu) {
    campaign c = {.seed = o->seed, .graphs_left = o->count, .only_kind = kind, .only_cpu = cpu};
    if (o->seconds) c.deadline = seconds_now() + (double)o->seconds;
    uint64_t failed = 0;
    for (; !campaign_run(&c); c.seed++, failed++)
        report(o, &c);
    for (size_t i = 0; i < FUZZ_KIND_COUNT; i++)
        print_tally(fuzz_kind_name(i), c.by_kind[i]);
    for (size_t i = 0; i < FUZZ_CPU_COUNT; i++)
        print_tally(fuzz_cpu(i), c.by_cpu[i]);
    printf("calls: %" PRId64 ", of which %" PRId64 " had to fail and %" PRId64 " needed noise\n",
           c.last.calls, c.last.failed_calls, c.last.noisy_calls);
    printf("elements: %" PRId64 " equal, %" PRId64 " within rounding, %" PRId64 " unstable\n",
           c.last.exact, c.last.close, c.last.unknown);
    printf("%" PRIu64 " graphs, %" PRIu64 " failed; the next seed is %" PRIu64 "\n",
           o->count - c.graphs_left, failed, c.seed);
    return !failed;
}

/* Files */

static bool check_file(const char *path, uint64_t seed, int only_cpu) {
    kt_graph *g = kt_graph_new();
    ir_function function = fuzz_load(g, path, &seed);
    bool passed = function.body;
    if (!passed) puts(kt_graph_error(g));
    for (size_t cpu = 0; cpu < FUZZ_CPU_COUNT && function.body; cpu++) {
        if (!fuzz_cpu(cpu) || (only_cpu == ANY ? !fuzz_cpu_is_usual(cpu) : (int)cpu != only_cpu))
            continue;
        verdict result = check_apart(&function, seed, cpu);
        printf("%s on %s: %s\n", path, fuzz_cpu(cpu), result.kind ? result.message : "passes");
        passed &= !result.kind;
    }
    kt_graph_free(g);
    return passed;
}

/* Options */

static bool read_option(options *o, const char *name, const char *value) {
    const struct {
        const char *name;
        uint64_t *number;
        const char **word;
    } known[] = {{"--seed", &o->seed},       {"--count", &o->count},
                 {"--seconds", &o->seconds}, {"--shrink", &o->shrink_seconds},
                 {"--kind", NULL, &o->kind}, {"--cpu", NULL, &o->cpu},
                 {"--out", NULL, &o->out}};
    for (size_t i = 0; i < COUNT_OF(known) && value; i++) {
        if (strcmp(name, known[i].name) != 0) continue;
        if (known[i].word) return (*known[i].word = value);
        char *end;
        *known[i].number = strtoull(value, &end, 10);
        return !*end && end != value;
    }
    return false;
}

static bool read_options(options *o, char **words) {
    for (; *words && **words == '-'; words++) {
        if (!strcmp(*words, "--print"))
            o->prints = true;
        else if (!strcmp(*words, "--models"))
            o->wants_models = true;
        else if (read_option(o, words[0], words[1]))
            words++;
        else
            return false;
    }
    o->files = words;
    if (!o->count) o->count = o->seconds ? UINT64_MAX : 1;
    return true;
}

/* ANY for no name. It lists the choices for one that is none of them. */
static bool choose(int *choice, const char *name, const char *name_of(size_t), size_t count) {
    *choice = ANY;
    for (size_t i = 0; name && i < count; i++)
        if (name_of(i) && !strcmp(name_of(i), name)) *choice = (int)i;
    if (!name || *choice != ANY) return true;
    fprintf(stderr, "fuzz-graphs: '%s' is none of", name);
    for (size_t i = 0; i < count; i++)
        if (name_of(i)) fprintf(stderr, " %s", name_of(i));
    fputc('\n', stderr);
    return false;
}

int main(int argc, char **argv) {
    options o = {.shrink_seconds = 20, .out = "."};
    int kind, cpu;
    if (argc < 1 || !read_options(&o, argv + 1)) {
        fputs(usage, stderr);
        return 2;
    }
    if (!choose(&kind, o.kind, fuzz_kind_name, FUZZ_KIND_COUNT) ||
        !choose(&cpu, o.cpu, fuzz_cpu, FUZZ_CPU_COUNT))
        return 2;
    if (kind != ANY) o.wants_models = fuzz_kind_is_model((size_t)kind);
    if (o.wants_models && o.seed < FUZZ_FIRST_MODEL) o.seed += FUZZ_FIRST_MODEL;
    if (kind != ANY && !o.wants_models && o.seed >= FUZZ_FIRST_MODEL) {
        fprintf(stderr, "fuzz-graphs: from seed %" PRIu64 " on there are only models\n",
                FUZZ_FIRST_MODEL);
        return 2;
    }
    if (o.prints) {
        ir_function function = fuzz_generate(kt_graph_new(), o.seed);
        print_function(&function);
        kt_graph_free(function.graph);
        return 0;
    }
    bool passed = *o.files || check_seeds(&o, kind, cpu);
    for (; *o.files; o.files++)
        passed &= check_file(*o.files, o.seed, cpu);
    return !passed;
}
