/* fuzz-graphs: see docs/fuzzing.md. Each check runs in a child, so that a crash is one more fault.
 */
#define _DEFAULT_SOURCE /* for MAP_ANONYMOUS */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "ir/print.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_CPU_SECONDS = 120 };

static const char usage[] =
    "usage: fuzz-graphs [--seed N] [--count N] [--seconds S] [--cpu NAME] [--shrink S] [--print]\n"
    "  --seed N     the first seed; alone, the only one (default: 0)\n"
    "  --count N    stop after N graphs\n"
    "  --seconds S  stop after S seconds\n"
    "  --cpu NAME   only this level, or `turns` for one a graph (default: all)\n"
    "  --shrink S   the seconds to spend on shrinking a failure (default: 20)\n"
    "  --print      print each graph first\n";

typedef struct {
    uint64_t seed, count, seconds, shrink_seconds;
    const char *cpu;
    bool prints;
} options;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void print_function(const ir_function *function) {
    arena memory = {0};
    text listing = {&memory};
    ir_print_function(&listing, function);
    puts(text_string(&listing));
    arena_free(&memory);
}

static void check_in_child(const ir_function *given, uint64_t seed, verdict *result) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){MOST_CPU_SECONDS, MOST_CPU_SECONDS + 1});
    ir_function function = given ? *given : fuzz_generate(kt_graph_new(), seed);
    if (function.body) {
        result->kind = FAULT_NONE;
        fuzz_check(&function, seed, result);
    } else {
        snprintf(result->message, sizeof result->message, "%s", kt_graph_error(function.graph));
    }
    _exit(0);
}

/* Checks `given`, or the seed's own function if that is NULL. */
static verdict check_apart(const ir_function *given, uint64_t seed, const char *cpu) {
    verdict *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared != MAP_FAILED) *shared = (verdict){FAULT_GENERATOR, cpu, "while generating"};
    fflush(stdout);
    pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (!child) check_in_child(given, seed, shared);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("fuzz-graphs");
        exit(2);
    }
    verdict result = *shared;
    if (status && result.kind != FAULT_GENERATOR) {
        int signal = WIFSIGNALED(status) ? WTERMSIG(status) : SIGABRT;
        result.kind = signal == SIGXCPU ? FAULT_TIMEOUT : FAULT_CRASH;
        snprintf(result.message, sizeof result.message, "%s: %.400s", strsignal(signal),
                 shared->message);
    }
    munmap(shared, sizeof *shared);
    return result;
}

typedef struct {
    uint64_t seed;
    verdict last;
    double deadline;
} failure;

static bool fails_alike(const ir_function *candidate, void *context) {
    failure *f = context;
    if (now() > f->deadline) return false;
    verdict result = check_apart(candidate, f->seed, f->last.cpu);
    if (result.kind != f->last.kind) return false;
    f->last = result;
    return true;
}

static void report(const options *o, uint64_t seed, verdict result) {
    printf("seed %" PRIu64 " fails on %s: %s\n", seed, result.cpu ? result.cpu : "any cpu",
           result.message);
    if (result.kind == FAULT_GENERATOR || result.kind == FAULT_TIMEOUT || !o->shrink_seconds)
        return;
    kt_graph *g = kt_graph_new();
    failure f = {seed, result, now() + (double)o->shrink_seconds};
    ir_function small = fuzz_shrink(fuzz_generate(g, seed), fails_alike, &f);
    printf("shrunk: %s\n", f.last.message);
    print_function(&small);
    if (getenv("KERATIN_DUMP")) check_apart(&small, seed, f.last.cpu);
    kt_graph_free(g);
}

static bool read_options(options *o, char **words) {
    const struct {
        const char *name;
        uint64_t *value;
    } numbers[] = {{"--seed", &o->seed},
                   {"--count", &o->count},
                   {"--seconds", &o->seconds},
                   {"--shrink", &o->shrink_seconds}};
    for (; *words; words++) {
        size_t i = 0;
        while (i < COUNT_OF(numbers) && strcmp(*words, numbers[i].name) != 0)
            i++;
        char *end;
        if (!strcmp(*words, "--print")) {
            o->prints = true;
        } else if (!strcmp(*words, "--cpu") && words[1]) {
            o->cpu = *++words;
        } else if (i < COUNT_OF(numbers) && words[1]) {
            *numbers[i].value = strtoull(*++words, &end, 10);
            if (*end || end == *words) return false;
        } else {
            return false;
        }
    }
    if (!o->count) o->count = o->seconds ? UINT64_MAX : 1;
    return true;
}

static const char *cpu_for(const options *o, uint64_t seed) {
    if (!o->cpu || strcmp(o->cpu, "turns") != 0) return o->cpu;
    return fuzz_cpu(seed % fuzz_cpu_count());
}

int main(int argc, char **argv) {
    options o = {.shrink_seconds = 20};
    if (argc < 1 || !read_options(&o, argv + 1)) {
        fputs(usage, stderr);
        return 2;
    }
    double deadline = now() + (double)o.seconds;
    uint64_t done = 0, failed = 0, threaded = 0;
    verdict total = {0};
    for (; done < o.count && (!o.seconds || now() < deadline); done++) {
        uint64_t seed = o.seed + done;
        if (o.prints) {
            ir_function function = fuzz_generate(kt_graph_new(), seed);
            if (function.body) print_function(&function);
            kt_graph_free(function.graph);
        }
        verdict result = check_apart(NULL, seed, cpu_for(&o, seed));
        if (result.kind) report(&o, seed, result);
        failed += result.kind != FAULT_NONE;
        threaded += result.parallel_loops > 0;
        total.exact += result.exact;
        total.close += result.close;
        total.unknown += result.unknown;
    }
    printf("%" PRIu64 " graphs from seed %" PRIu64 ", %" PRIu64 " with threads: %" PRIu64
           " failed\n",
           done, o.seed, threaded, failed);
    printf("elements: %" PRId64 " equal, %" PRId64 " within rounding, %" PRId64 " unstable\n",
           total.exact, total.close, total.unknown);
    return failed != 0;
}
