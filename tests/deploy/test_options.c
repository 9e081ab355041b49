/* The options of compiling: levels, maxima, freezing, the report, and what is refused. */
#include "dense.h"
#include "fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static kt_graph *g;

static void set_up(void) {
    g = dense_graph();
}

static void tear_down(void) {
    kt_graph_free(g);
}

TestSuite(options, .init = set_up, .fini = tear_down);

static void expect_close(const float *found, const float *wanted, size_t count) {
    cr_assert_neq(wanted[0], 0);
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(found[i] - wanted[i]) < 1e-5F))
            cr_assert_fail("element %zu is %g, not %g", i, found[i], wanted[i]);
}

static void expect_error(const char *part) {
    const char *error = kt_graph_error(g);
    cr_expect(error && strstr(error, part), "expected '%s' in: %s", part,
              error ? error : "no error");
    kt_graph_clear_error(g);
}

#define EXPECT_REFUSED(part, path, ...) \
    (kt_emit_object(g, path, KT_COMPILE(__VA_ARGS__)), expect_error(part))

#ifdef __x86_64__
static bool host_runs(const char *level) {
    return strcmp(level, "avx512") == 0
               ? __builtin_cpu_supports("avx512vl")
               : strcmp(level, "avx2") != 0 || __builtin_cpu_supports("avx2");
}

static prediction predict_at(const char *cpu, const char *most) {
    kt_module *module =
        must_jit(g, KT_COMPILE(.function = "predict", .cpu = cpu, .open = KT_OPEN(.cpu = most)));
    prediction y = call_dense(module, "predict", 37);
    kt_module_free(module);
    return y;
}

Test(options, each_level_of_an_object_has_the_bits_of_the_jit) {
    static const char *const levels[] = {"sse2", "avx2", "avx512"};
    for (size_t i = 0; i < 3 && host_runs(levels[i]); i++) {
        dense *model = dense_open(KT_OPEN(.cpu = levels[i]));
        prediction y = {0};
        cr_assert_eq(dense_predict(model, 37, ROWS, y.items), KT_OK);
        cr_expect(same_prediction(y, predict_at(levels[i], NULL)), "at %s", levels[i]);
        cr_expect(same_prediction(y, predict_at("all", levels[i])), "at %s", levels[i]);
        dense_close(model);
    }
    const char *error;
    cr_expect_null(dense_open(KT_OPEN(.cpu = "mmx", .error = &error)));
    cr_expect(strstr(error, "sse2"));
}

Test(options, the_shapes_of_avx512_run_on_avx2) {
    if (!host_runs("avx2")) cr_skip_test("this CPU lacks AVX2");
    prediction y = predict_at("avx512-shapes", "avx2");
    expect_close(y.items, predict_at("sse2", NULL).items, 37 * OUTPUTS);
    if (host_runs("avx512")) cr_expect(same_prediction(y, predict_at("avx512", NULL)));
}
#endif

Test(options, a_short_batch_trains_as_a_pinned_one) {
    kt_graph *other = dense_graph();
    kt_module *open = must_jit(g, NULL),
              *pinned = must_jit(other, KT_COMPILE(KT_PINS({"rows", 13})));
    for (int step = 0; step < 3; step++)
        expect_close(call_dense(open, "train", 13).items, call_dense(pinned, "train", 13).items, 1);
    expect_close(call_dense(open, "predict", 13).items, call_dense(pinned, "predict", 13).items,
                 13 * OUTPUTS);
    kt_module_free(open);
    kt_module_free(pinned);
    kt_graph_free(other);
}

Test(options, a_maximum_may_be_lowered) {
    kt_module *whole = must_jit(g, NULL), *less = must_jit(g, KT_COMPILE(KT_MAXIMA({"rows", 8})));
    cr_expect_lt(kt_module_memory(less), kt_module_memory(whole));
    expect_close(call_dense(less, "predict", 8).items, call_dense(whole, "predict", 8).items,
                 8 * OUTPUTS);
    call_dense(less, "predict", 9);
    cr_expect(strstr(kt_module_error(less), "from 0 to 8"));
    kt_module_free(whole);
    kt_module_free(less);
}

Test(options, freezing_leaves_only_what_is_written) {
    kt_module *plain = must_jit(g, KT_COMPILE(.function = "predict"));
    kt_module *frozen = must_jit(g, KT_COMPILE(.function = "predict", .freeze = true));
    kt_module *trained = must_jit(g, KT_COMPILE(.freeze = true));
    prediction before = call_dense(plain, "predict", 5);
    call_dense(trained, "train", 5);
    prediction after = call_dense(plain, "predict", 5);
    cr_expect_not(same_prediction(before, after));
    expect_close(call_dense(trained, "predict", 5).items, after.items, 5 * OUTPUTS);
    expect_close(call_dense(frozen, "predict", 5).items, before.items, 5 * OUTPUTS);
    kt_module_free(plain);
    kt_module_free(frozen);
    kt_module_free(trained);
}

static void count_stage(void *user, const char *stage, int64_t done, int64_t total) {
    int64_t *seen = user;
    cr_expect(*stage && done == seen[0]++);
    seen[1] = total;
}

Test(options, the_report_tells_what_was_written) {
    char folder[] = "report-XXXXXX", path[32];
    cr_assert_not_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/net", folder);
    const kt_object_report *report;
    int64_t stages[2] = {0};
    kt_emit_object(g, path,
                   KT_COMPILE(.progress = count_stage, .progress_user = stages,
                              .object = KT_OBJECT(.external_weights = true, .report = &report)));
    cr_assert_null(kt_graph_error(g), "%s", kt_graph_error(g));
    cr_expect(stages[0] > 2 && stages[0] == stages[1]);
    cr_expect_eq(report->instance_bytes, DENSE_MEMORY_BYTES(1));
    cr_expect_eq(report->variable_bytes, DENSE_VARIABLE_BYTES);
    cr_expect(strstr(report->link_line, "keratin-rt"));
    cr_assert_eq(report->file_count, 3);
    cr_expect_gt(report->files[2].bytes, report->variable_bytes);
    for (const kt_object_file *file = report->files; file < report->files + 3; file++) {
        struct stat facts;
        cr_expect(stat(file->path, &facts) == 0 && (size_t)facts.st_size == file->bytes);
        remove(file->path);
    }
    cr_expect_eq(rmdir(folder), 0, "a file was left behind");
}

Test(options, the_header_states_the_memory_exactly) {
    static char memory[DENSE_MEMORY_BYTES(1)];
    cr_expect_null(
        dense_open(KT_OPEN(.threads = 1, .memory = memory, .memory_bytes = sizeof memory - 1)));
    dense *model =
        dense_open(KT_OPEN(.threads = 1, .memory = memory, .memory_bytes = sizeof memory));
    cr_expect_eq(dense_train(model, MAX_ROWS, ROWS, &(float){0}), KT_OK);
    dense_close(model);
}

Test(options, mistakes_are_named) {
    EXPECT_REFUSED("x86_64-linux, aarch64-linux", "net", .object = KT_OBJECT(.target = "i386"));
    EXPECT_REFUSED("there is no target ''", "net", .object = KT_OBJECT(.target = ""));
    EXPECT_REFUSED("znver3", "net", .cpu = "pentium",
                   .object = KT_OBJECT(.target = "x86_64-linux"));
    EXPECT_REFUSED("neon", "net", .cpu = "avx2", .object = KT_OBJECT(.target = "arm64-macos"));
    EXPECT_REFUSED("declared 64", "net", KT_MAXIMA({"rows", 65}));
    EXPECT_REFUSED("no size named 'row'", "net", KT_MAXIMA({"row", 1}));
    EXPECT_REFUSED("are for kt_jit", "net", .profile = true);
    EXPECT_REFUSED("frozen and external", "net", .freeze = true,
                   .object = KT_OBJECT(.external_weights = true));
    EXPECT_REFUSED("arm64-ios cannot have a bare shared library", "net",
                   .object = KT_OBJECT(.target = "arm64-ios", .shared = true));
    EXPECT_REFUSED("kt_emit", "net", .object = KT_OBJECT(.emit = (kt_emit)9));
    EXPECT_REFUSED("reserved", "class", .cpu = NULL);
    EXPECT_REFUSED("reserved", "kt_rt", .cpu = NULL);
    EXPECT_REFUSED("C identifier", "a-b", .cpu = NULL);
    EXPECT_REFUSED("cannot write '/dev/null/net.o'", "/dev/null/net", .cpu = "native");
    cr_expect_null(kt_jit(g, KT_COMPILE(.object = KT_OBJECT(.shared = true))));
    expect_error("is for kt_emit_object");
    kt_function(g, "save", KT_NO_TENSORS, KT_LIST(kt_scalar(g, KT_F32, 1)), NULL);
    EXPECT_REFUSED("net_save is taken", "net", .cpu = NULL);
}

Test(options, perf_gets_names_only_on_request) {
    char path[48], line[256];
    snprintf(path, sizeof path, "/tmp/perf-%ld.map", (long)getpid());
    kt_module_free(must_jit(g, KT_COMPILE(.function = "predict")));
    cr_assert_neq(access(path, F_OK), 0);
    setenv("KERATIN_PERF", "1", true);
    kt_module_free(must_jit(g, KT_COMPILE(.function = "predict")));
    FILE *map = fopen(path, "r");
    cr_assert_not_null(map);
    int kernels = 0;
    while (fgets(line, sizeof line, map))
        kernels += strstr(line, " predict.") != NULL;
    cr_expect_gt(kernels, 0);
    fclose(map);
    remove(path);
}

static void expect_too_large(const char *part, kt_tensor *x, kt_tensor *y) {
    kt_function(g, "large", KT_LIST(x), KT_LIST(y), NULL);
    EXPECT_REFUSED(part, "large", .function = "large", .object = KT_OBJECT(.target = "wasm32"));
}

Test(options, a_32_bit_target_refuses_a_large_input) {
    kt_tensor *x = kt_placeholder(g, "wide", KT_F32, KT_SHAPE(1 << 30));
    expect_too_large("input 'wide' has up to 4294967296 bytes", x, kt_sum(x, NULL));
}

Test(options, a_32_bit_target_refuses_a_large_output) {
    kt_tensor *x = kt_placeholder(g, "column", KT_F32, KT_SHAPE(1 << 16, 1));
    expect_too_large("output 0 has up to 17179869184 bytes", x, kt_add(x, kt_transpose(x)));
}
