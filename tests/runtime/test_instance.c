#include "runtime/for_compiler.h"
#include "tests/runtime/heap.h"

#include <criterion/criterion.h>
#include <string.h>

static const kt_rt_variable variables[] = {
    {KT_RT_RANDOM_SEED, KT_U64, 0, NULL, NULL},
    {KT_RT_RANDOM_CALLS, KT_U64, 0, NULL, &(const uint64_t){9}},
    {"w", KT_F32, 1, (const int64_t[]){2}, (const float[]){1, 2}},
};

static const kt_rt_program program = {
    .abi_version = KT_RT_ABI_VERSION,
    .function_count = 2,
    .variable_count = 3,
    .variables = variables,
    .workspace_bytes = 100,
    .scratch_bytes = 128,
    .derived_bytes = 10,
};

static const kt_rt_frame *frame_of(const kt_instance *instance) {
    return (const kt_rt_frame *)instance;
}

static void expect_refusal(const kt_rt_program *refused, kt_open_options options,
                           const char *reason) {
    const char *error = "";
    options.size = sizeof options;
    options.error = &error;
    cr_expect_null(kt_rt_open(refused, &options));
    cr_expect(error && strstr(error, reason), "expected an error about %s", reason);
}

Test(instance, starts_from_the_initial_values) {
    kt_instance *instance = kt_rt_open(&program, NULL);
    void **data = frame_of(instance)->variables;
    cr_expect_eq(*(uint64_t *)data[0], 0);
    cr_expect_eq(*(uint64_t *)data[1], 9);
    cr_expect_arr_eq(data[2], ((float[]){1, 2}), 8);
    cr_expect_eq(data[2], kt_array_buffer(kt_store_find(kt_instance_store(instance), "w"))->data);
    kt_rt_close(instance);
}

Test(instance, a_seed_restarts_the_random_state) {
    kt_instance *instance = kt_rt_open(&program, KT_OPEN(.seed = 7));
    cr_expect_eq(*(uint64_t *)frame_of(instance)->variables[0], 7);
    cr_expect_eq(*(uint64_t *)frame_of(instance)->variables[1], 0);
    kt_rt_close(instance);
}

static kt_rt_features level_picked(const kt_rt_features *levels, const char *most) {
    kt_rt_program several = program;
    several.other_levels = levels;
    kt_instance *instance = kt_rt_open(&several, KT_OPEN(.cpu = most));
    kt_rt_features level = frame_of(instance)->level;
    kt_rt_close(instance);
    return level;
}

Test(instance, picks_the_best_level_that_the_cpu_has_whole) {
    kt_rt_features all = kt_rt_host_features(), least = all & -all;
    const kt_rt_features levels[] = {all | KT_RT_AVX2 | KT_RT_NEON_DOT, all, least, 0};
    cr_expect_eq(level_picked(levels, NULL), all);
    cr_expect_eq(level_picked(levels, all & KT_RT_AVX2 ? "avx2" : "neon-dot"), least);
    cr_expect_eq(level_picked(levels, all & KT_RT_AVX2 ? "sse2" : "neon"), 0);
}

Test(instance, refuses_what_it_cannot_run) {
    kt_rt_program newer = program, wider = program, huge = program;
    newer.abi_version++;
    wider.least_level = KT_RT_AVX2 | KT_RT_NEON_DOT;
    huge.scratch_bytes = INT64_MAX;
    expect_refusal(&newer, (kt_open_options){0}, "version");
    expect_refusal(&wider, (kt_open_options){0}, "CPU");
    expect_refusal(&huge, (kt_open_options){0}, "memory");
    expect_refusal(&program, (kt_open_options){.threads = -1}, "thread");
    expect_refusal(NULL, (kt_open_options){0}, "NULL");
}

static void expect_store_refused(kt_dtype dtype, int32_t rank, int64_t size, const char *reason) {
    kt_store *store = kt_store_new();
    kt_array *value = kt_array_new(dtype, rank, &size, NULL);
    kt_store_add(store, "w", value);
    expect_refusal(&program, (kt_open_options){.store = store}, reason);
    cr_expect_eq(kt_store_count(store), 1);
    kt_array_release(value);
    kt_store_release(store);
}

Test(instance, refuses_a_store_of_other_types_and_leaves_it_alone) {
    expect_store_refused(KT_I32, 1, 2, "dtype");
    expect_store_refused(KT_F32, 1, 3, "shape");
    expect_store_refused(KT_F32, 0, 0, "shape");
}

Test(instance, survives_each_allocation_failing) {
    kt_instance *instance = NULL;
    long allowed = 0;
    for (; !instance; allowed++) {
        const char *error = NULL;
        heap_allow(allowed);
        instance = kt_rt_open(&program, KT_OPEN(.error = &error));
        heap_allow(-1);
        cr_assert(instance ? !error : error && strstr(error, "memory"));
    }
    cr_expect_gt(allowed, 3);
    kt_rt_close(instance);
}

Test(instance, lives_in_the_memory_of_the_caller) {
    static char memory[2048];
    kt_instance *owner = kt_rt_open(&program, NULL);
    kt_open_options options = *KT_OPEN(.threads = 1, .store = kt_instance_store(owner));
    options.memory = memory + 1;
    options.memory_bytes = kt_rt_memory_bytes(&program, 1) - 1;
    expect_refusal(&program, options, "too small");

    options.memory_bytes++;
    long before = heap_allocations();
    kt_instance *instance = kt_rt_open(&program, &options);
    cr_assert_eq(heap_allocations(), before);
    const kt_rt_frame *frame = frame_of(instance);
    cr_expect((char *)instance > memory && frame->workspace + 100 <= frame->scratch &&
              frame->scratch + 128 <= frame->derived &&
              frame->derived + 10 <= memory + 1 + options.memory_bytes);
    uintptr_t addresses =
        (uintptr_t)frame->workspace | (uintptr_t)frame->scratch | (uintptr_t)frame->derived;
    cr_expect_eq(addresses % KT_RT_ALIGNMENT, 0);
    kt_rt_close(owner);
    kt_rt_close(instance);
}

Test(instance, each_function_sees_each_change_once) {
    kt_instance *reader = kt_rt_open(&program, NULL);
    kt_store *store = kt_instance_store(reader);
    kt_instance *writer = kt_rt_open(&program, KT_OPEN(.store = store));
    const int64_t calls[] = {1, -1}, w[] = {2, -1}, none[] = {-1};
    cr_expect(kt_rt_refresh(reader, 0, w));
    cr_expect_not(kt_rt_refresh(reader, 0, w));
    cr_expect(kt_rt_refresh(reader, 1, none));

    kt_rt_note_writes(writer, calls);
    kt_store_set(store, KT_RT_RANDOM_SEED, &(uint64_t){5}, 8);
    cr_expect_not(kt_rt_refresh(reader, 0, w), "it does not watch those two");
    kt_rt_note_writes(writer, w);
    cr_expect(kt_rt_refresh(reader, 0, w));
    kt_store_set(store, "w", (float[]){3, 4}, 8);
    cr_expect(kt_rt_refresh(reader, 0, w));
    cr_expect_not(kt_rt_refresh(reader, 1, none));

    kt_rt_close(reader);
    cr_expect_arr_eq(frame_of(writer)->variables[2], ((float[]){3, 4}), 8);
    kt_rt_close(writer);
}

static void add_range(void *context, int64_t begin, int64_t end, int64_t worker) {
    (void)worker;
    *(int64_t *)context += end - begin;
}

Test(instance, a_call_allocates_nothing) {
    kt_instance *instance = kt_rt_open(&program, KT_OPEN(.threads = 1, .flush_denormals = 1));
    int64_t total = 0;
    long before = heap_allocations();
    kt_rt_enter(instance);
    kt_rt_refresh(instance, 0, (int64_t[]){2, -1});
    kt_rt_parallel(instance, add_range, &total, 5);
    kt_rt_leave(instance);
    cr_expect_eq(heap_allocations(), before);
    cr_expect_eq(total, 5);
    kt_rt_close(instance);
}

Test(instance, an_error_lasts_until_the_next_call) {
    kt_instance *instance = kt_rt_open(&program, NULL);
    kt_rt_enter(instance);
    cr_expect_eq(kt_rt_fail(instance, KT_ERROR_CHECK, "bad label"), KT_ERROR_CHECK);
    cr_expect_str_eq(kt_instance_error(instance), "bad label");
    kt_rt_enter(instance);
    cr_expect_eq(kt_rt_leave(instance), KT_OK);
    cr_expect_null(kt_instance_error(instance));
    kt_rt_close(instance);
}

Test(options, may_be_older_or_newer) {
    size_t local[3];
    cr_expect(kt_rt_read_options(local, sizeof local, (size_t[]){2 * sizeof(size_t), 5, 6}));
    cr_expect(local[1] == 5 && local[2] == 0);
    cr_expect(kt_rt_read_options(local, sizeof local, (size_t[]){4 * sizeof(size_t), 5, 6, 0}));
    cr_expect_eq(local[2], 6);
    cr_expect(kt_rt_read_options(local, sizeof local, NULL));
    cr_expect_eq(local[1], 0);
    cr_expect_not(kt_rt_read_options(local, sizeof local, (size_t[]){4 * sizeof(size_t), 5, 6, 7}));
    cr_expect_not(kt_rt_read_options(local, sizeof local, (size_t[]){0, 5, 6}));
}
