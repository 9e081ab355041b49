/* Compiling on several threads and through the cache. The linker routes two functions here, to
 * count the objects that LLVM emits and the threads that start. */
#include <errno.h>
#include <llvm-c/TargetMachine.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "folder.h"
#include "runtime/for_compiler.h"

static atomic_int emitted, threads_asked_for;
static bool refuses_threads;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(LLVMTargetMachineEmitToMemoryBuffer) __real_LLVMTargetMachineEmitToMemoryBuffer;
__typeof__(pthread_create) __real_pthread_create;

LLVMBool __wrap_LLVMTargetMachineEmitToMemoryBuffer(LLVMTargetMachineRef machine,
                                                    LLVMModuleRef module, LLVMCodeGenFileType type,
                                                    char **error, LLVMMemoryBufferRef *output) {
    emitted += type == LLVMObjectFile;
    return __real_LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, error, output);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    threads_asked_for++;
    return refuses_threads ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static kt_graph *g;

static void set_up(void) {
    enter_empty_folder();
    setenv("OMP_NUM_THREADS", "3", true);
    g = kt_graph_new();
}

static void tear_down(void) {
    kt_graph_free(g);
    remove_folder();
}

TestSuite(units, .init = set_up, .fini = tear_down);

enum { ROWS = 7, WIDTH = 5, FEW_LAYERS = 1, MANY_LAYERS = 44 };

typedef struct {
    float values[ROWS * WIDTH];
    int emitted;
} outcome;

/* The layers differ in width, so that no two share a kernel. */
static void declare_network(int layers) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(ROWS, WIDTH)), *y = x;
    for (int i = 1, inputs = WIDTH; i <= layers; i++) {
        int outputs = i == layers ? WIDTH : 17 + 3 * i;
        y = kt_tanh(kt_dot(y, test_random(g, KT_F32, KT_SHAPE(inputs, outputs), -0.3, 0.3, i)));
        inputs = outputs;
    }
    cr_assert_eq(kt_function(g, "f", KT_LIST(x), KT_LIST(y), NULL), KT_OK);
}

static outcome call_and_free(kt_module *module) {
    cr_assert(module, "%s", kt_graph_error(g));
    float x[ROWS * WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++)
        x[i] = (float)(i + 1);
    outcome result = {.emitted = atomic_exchange(&emitted, 0)};
    cr_assert_eq(kt_call(module, "f", NULL, KT_INPUTS(x), KT_OUTPUTS(result.values)), KT_OK);
    cr_assert_neq(result.values[0], 0);
    kt_module_free(module);
    return result;
}

static outcome run(void) {
    return call_and_free(kt_jit(g, KT_COMPILE(.open = KT_OPEN(.threads = 1))));
}

/* Returns how many objects LLVM emitted. */
static int run_like(outcome expected) {
    outcome found = run();
    cr_expect_arr_eq(found.values, expected.values, sizeof found.values);
    return found.emitted;
}

static int count_lines(const char *path, const char *part) {
    FILE *file = fopen(path, "r");
    cr_assert(file, "there is no %s", path);
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, file);)
        count += strstr(line, part) != NULL;
    fclose(file);
    return count;
}

/* Threads */

Test(units, a_small_program_is_one_unit_and_starts_no_thread) {
    declare_network(FEW_LAYERS);
    threads_asked_for = 0;
    cr_expect_eq(run().emitted, 1);
    cr_expect_eq(threads_asked_for, 0);
}

Test(units, a_large_one_gives_the_bits_of_a_single_module) {
    declare_network(MANY_LAYERS);
    threads_asked_for = 0;
    outcome split = run();
    cr_expect_geq(split.emitted, 3);
    cr_expect_eq(threads_asked_for, kt_rt_team_for(&(kt_open_options){0}).threads - 1);

    setenv("KERATIN_DUMP", "dump", true);
    cr_expect_eq(run_like(split), 1);
    cr_expect_geq(count_lines("dump/keratin.ll", "define internal void @f."), MANY_LAYERS);
}

Test(units, threads_that_cannot_start_are_done_without) {
    declare_network(MANY_LAYERS);
    outcome usual = run();
    refuses_threads = true;
    cr_expect_eq(run_like(usual), usual.emitted);
    refuses_threads = false;
}

Test(units, perf_learns_the_kernels_of_every_unit) {
    declare_network(MANY_LAYERS);
    setenv("KERATIN_PERF", "1", true);
    setenv("KERATIN_CACHE", "cache", true);
    char path[48];
    snprintf(path, sizeof path, "/tmp/perf-%ld.map", (long)getpid());
    for (int round = 0; round < 2; round++) {
        remove(path);
        run();
        cr_expect_geq(count_lines(path, " f."), MANY_LAYERS);
    }
    remove(path);
}

/* The cache */

Test(units, the_cache_serves_any_number_of_threads) {
    declare_network(MANY_LAYERS);
    setenv("KERATIN_CACHE", "a/new/cache/", true);
    umask(0);
    outcome first = run();
    cr_expect_eq(count_matches("a/new/cache/*/*"), (size_t)first.emitted);
    setenv("OMP_NUM_THREADS", "1", true);
    cr_expect_eq(run_like(first), 0);

    cr_assert_eq(truncate(first_match("a/new/cache/*/*"), 100), 0);
    cr_expect_eq(run_like(first), 1);
    cr_expect_eq(run_like(first), 0);
}

Test(units, the_cache_is_off_until_asked_for_and_the_environment_decides) {
    declare_network(FEW_LAYERS);
    outcome first = run();
    cr_expect_eq(run_like(first), 1);

    kt_set_cache_folder(g, "own");
    setenv("KERATIN_CACHE", "off", true);
    cr_expect_eq(run_like(first), 1);
    cr_expect_eq(count_matches("*"), 0);
    setenv("KERATIN_CACHE", "named", true);
    cr_expect_eq(run_like(first), 1);
    cr_expect_str_eq(first_match("*"), "named");
    cr_expect_eq(count_matches("*"), 1);
    setenv("KERATIN_CACHE", "", true);
    cr_expect_eq(run_like(first), 1);
    cr_expect_eq(run_like(first), 0);
    cr_expect_eq(count_matches("own/*/*"), 1);

    cr_expect_neq(kt_set_cache_folder(g, ""), KT_OK);
    expect_error(g, "NULL turns the cache off");
    cr_expect_eq(run_like(first), 0);
    kt_set_cache_folder(g, NULL);
    cr_expect_eq(run_like(first), 1);
}

Test(units, a_folder_that_cannot_be_used_costs_only_time) {
    declare_network(FEW_LAYERS);
    outcome first = run();
    fclose(fopen("file", "w"));
    cr_assert(mkdir("shared", 0) == 0 && chmod("shared", 0777) == 0);
    const char *folders[] = {"file", "file/below", "shared"};
    for (size_t i = 0; i < 2 * sizeof folders / sizeof *folders; i++) {
        setenv("KERATIN_CACHE", folders[i / 2], true);
        cr_expect_eq(run_like(first), 1);
    }
    cr_expect_eq(count_matches("*/*"), 0);
}

#ifdef __x86_64__
Test(units, another_cpu_misses) {
    if (!kt_rt_host_has(KT_RT_AVX2)) cr_skip("this CPU has one level");
    declare_network(FEW_LAYERS);
    kt_set_cache_folder(g, "cache");
    run();
    cr_expect_eq(call_and_free(kt_jit(g, KT_COMPILE(.cpu = "sse2"))).emitted, 1);
}
#endif

static int add_user(const kt_op_call *call) {
    for (int i = 0; i < ROWS * WIDTH; i++)
        ((float *)call->outputs->data)[i] = ((float *)call->inputs->data)[i] + *(float *)call->user;
    return 0;
}

static int multiply_by_user(const kt_op_call *call) {
    for (int i = 0; i < ROWS * WIDTH; i++)
        ((float *)call->outputs->data)[i] = ((float *)call->inputs->data)[i] * *(float *)call->user;
    return 0;
}

static outcome run_host_call(kt_op_kernel *function, float *user) {
    kt_graph_free(g);
    g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(ROWS, WIDTH));
    kt_tensor_type type = {KT_F32, KT_SHAPE(ROWS, WIDTH)};
    kt_function(g, "f", KT_LIST(x),
                kt_host_call(g, function, KT_LIST(x), &type, 1, KT_HOST_CALL(.user = user)), NULL);
    return run();
}

Test(units, cached_code_calls_the_host_function_of_its_own_graph) {
    setenv("KERATIN_CACHE", "cache", true);
    cr_expect_eq(run_host_call(add_user, &(float){10}).values[2], 13);
    outcome second = run_host_call(multiply_by_user, &(float){20});
    cr_expect_eq(second.values[2], 60);
    cr_expect_eq(second.emitted, 0);
}

Test(units, cached_code_times_the_kernels_of_its_own_module) {
    declare_network(FEW_LAYERS);
    setenv("KERATIN_CACHE", "cache", true);
    kt_module *first = kt_jit(g, KT_COMPILE(.profile = true));
    kt_module *second = kt_jit(g, KT_COMPILE(.profile = true));
    cr_expect_eq(emitted, 1);
    float x[ROWS * WIDTH] = {0}, y[ROWS * WIDTH];
    cr_assert_eq(kt_call(second, "f", NULL, KT_INPUTS(x), KT_OUTPUTS(y)), KT_OK);
    kt_kernel_profile line;
    cr_expect(kt_module_profile(first, 0, &line) && line.runs == 0);
    cr_expect(kt_module_profile(second, 0, &line) && line.runs == 1);
    kt_module_free(first);
    kt_module_free(second);
}

/* kt_run */

Test(units, lengths_in_turn_are_compiled_once) {
    enum { LENGTHS = 70 };
    kt_dim n = kt_dim_named(g, "n", LENGTHS);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(n));
    kt_function(g, "f", KT_LIST(x), KT_LIST(kt_sum(x, NULL)), NULL);
    setenv("KERATIN_EVAL", "jit", true);
    float ones[LENGTHS];
    for (int call = 0; call < 2 * LENGTHS; call++) {
        int64_t length = 1 + call % LENGTHS;
        ones[length - 1] = 1;
        kt_array *sum;
        cr_assert_eq(kt_run(g, "f", &(kt_buffer){KT_F32, 1, &length, ones}, 1, &sum, 1, NULL),
                     KT_OK);
        cr_expect_eq(test_element(sum, 0), (double)length);
        kt_array_release(sum);
    }
    cr_expect_eq(emitted, LENGTHS);
}
