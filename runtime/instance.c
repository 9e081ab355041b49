/* Opening a compiled program, and what surrounds each call into it. */
#include "runtime/internal.h"

#include <stdlib.h>
#include <string.h>

/* Fixed, so that the sizes in an object's header hold for every runtime of its ABI version. */
enum { INSTANCE_ROOM = 1024 };
_Static_assert(sizeof(kt_instance) <= INSTANCE_ROOM, "an instance has outgrown its room");

/* An instance and all its blocks are one piece of memory. These are offsets into it. */
typedef struct {
    size_t variables, bindings, stamps, replications, workspace, scratch, derived;
    size_t end; /* SIZE_MAX after an overflow */
} instance_layout;

static size_t layout_append(instance_layout *layout, int64_t count, int64_t item_bytes) {
    size_t start = layout->end + kt_rt_padding(layout->end);
    bool fits = layout->end <= PTRDIFF_MAX / 2 &&
                (!item_bytes || (uint64_t)count <= PTRDIFF_MAX / 2 / (uint64_t)item_bytes);
    layout->end = fits ? start + (size_t)(count * item_bytes) : SIZE_MAX;
    return start;
}

static instance_layout layout_of(const kt_rt_program *program, int32_t threads) {
    instance_layout layout = {.end = INSTANCE_ROOM};
    layout.variables = layout_append(&layout, program->variable_count, sizeof(void *));
    layout.bindings = layout_append(&layout, program->variable_count, sizeof(kt_rt_binding));
    layout.stamps = layout_append(&layout, program->function_count, sizeof(uint64_t));
    layout.replications = layout_append(&layout, program->function_count, sizeof(uint64_t));
    layout.workspace = layout_append(&layout, 1, program->workspace_bytes);
    layout.scratch = layout_append(&layout, threads, program->scratch_bytes);
    layout.derived = layout_append(&layout, 1, program->derived_bytes);
    layout_append(&layout, 1, KT_RT_ALIGNMENT); /* lets the memory start at any address */
    return layout;
}

size_t kt_rt_memory_bytes(const kt_rt_program *program, int32_t threads) {
    return layout_of(program, threads).end;
}

/* The features above the level of this name, which may be NULL; -1 for an unknown name. */
static kt_rt_features features_above(const char *name) {
    static const struct {
        char name[15];
        uint8_t above;
    } levels[] = {
        {"sse2", KT_RT_AVX2 | KT_RT_AVX_VNNI | KT_RT_AVX512 | KT_RT_AVX512_VNNI},
        {"avx2", KT_RT_AVX_VNNI | KT_RT_AVX512 | KT_RT_AVX512_VNNI},
        {"avx2-vnni", KT_RT_AVX512 | KT_RT_AVX512_VNNI},
        {"avx512", KT_RT_AVX512_VNNI},
        {"avx512-vnni", 0},
        {"neon", KT_RT_NEON_DOT | KT_RT_NEON_I8MM},
        {"neon-dot", KT_RT_NEON_I8MM},
        {"neon-i8mm", 0},
    };
    for (size_t i = 0; name && i < sizeof levels / sizeof *levels; i++)
        if (strcmp(name, levels[i].name) == 0) return levels[i].above;
    return name ? -1 : 0;
}

static kt_rt_features pick_level(const kt_rt_program *program, const kt_open_options *options) {
    kt_rt_features unusable = ~kt_rt_host_features() | features_above(options->cpu);
    kt_rt_features best = program->least_level;
    for (const kt_rt_features *level = program->other_levels; level && *level; level++)
        if (!(*level & unusable) && *level > best) best = *level;
    return best;
}

static const char *lack_of(kt_rt_features missing) {
    if (missing & KT_RT_AVX512) return "the code needs AVX-512, which this CPU lacks";
    if (missing & KT_RT_AVX2) return "the code needs AVX2, which this CPU lacks";
    if (missing & KT_RT_NEON_DOT) return "the code needs sdot, which this CPU lacks";
    if (missing & KT_RT_NEON_I8MM) return "the code needs i8mm, which this CPU lacks";
    if (missing & KT_RT_AVX_VNNI) return "the code needs AVX-VNNI, which this CPU lacks";
    return "the code needs AVX-512 VNNI, which this CPU lacks";
}

static const char *open_refusal(const kt_rt_program *program, const kt_open_options *options) {
    if (!program) return "the program is NULL";
    if (program->abi_version != KT_RT_ABI_VERSION)
        return "the code was compiled for another version of the runtime";
    if (!kt_rt_host_has(program->least_level))
        return lack_of(program->least_level & ~kt_rt_host_features());
    if (features_above(options->cpu) < 0)
        return "the cpu is none of sse2, avx2, avx2-vnni, avx512, avx512-vnni, neon, neon-dot and "
               "neon-i8mm";
    if (program->least_level & features_above(options->cpu))
        return "there is no code for a level as low as the cpu given";
    if (options->threads < 0 || options->threads > KT_RT_MAX_THREADS)
        return "the thread count is not between 0 and 1024";
    return NULL;
}

static const char *place_instance(const kt_rt_program *program, const kt_open_options *options,
                                  kt_instance **result) {
    kt_rt_team team = kt_rt_team_for(options);
    while (options->memory && !options->threads && team.threads > 1 &&
           options->memory_bytes < kt_rt_memory_bytes(program, team.threads))
        team.threads--;
    instance_layout layout = layout_of(program, team.threads);
    if (layout.end == SIZE_MAX) return kt_rt_out_of_memory;
    if (options->memory && options->memory_bytes < layout.end)
        return "the memory given is too small for this program and thread count";
    char *memory = options->memory ? options->memory : malloc(layout.end);
    if (!memory) return kt_rt_out_of_memory;

    char *base = memory + kt_rt_padding((uintptr_t)memory);
    memset(base, 0, layout.workspace);
    kt_store *store = options->store ? kt_store_retain(options->store) : kt_store_new();
    *result = (kt_instance *)base;
    **result = (kt_instance){
        .frame.workspace = base + layout.workspace,
        .frame.scratch = base + layout.scratch,
        .frame.derived = base + layout.derived,
        .frame.variables = (void **)(base + layout.variables),
        .frame.level = pick_level(program, options),
        .program = program,
        .store = store,
        .first_store = store,
        .bindings = (kt_rt_binding *)(base + layout.bindings),
        .first_bindings = (kt_rt_binding *)(base + layout.bindings),
        .stamps = (uint64_t *)(base + layout.stamps),
        .replications = (uint64_t *)(base + layout.replications),
        .ranks.error = &((kt_instance *)base)->message,
        .team = team,
        .flush_denormals = options->flush_denormals != 0,
        .allocation = options->memory ? NULL : memory,
    };
    return store ? NULL : kt_rt_out_of_memory;
}

/* A store without random state refuses both, which is as it should be. */
static void restart_random_state(kt_store *store, uint64_t seed) {
    uint64_t calls = 0;
    kt_store_set(store, KT_RT_RANDOM_SEED, &seed, sizeof seed);
    kt_store_set(store, KT_RT_RANDOM_CALLS, &calls, sizeof calls);
}

KT_RT_COLD kt_instance *kt_rt_open(const kt_rt_program *program, const kt_open_options *options) {
    kt_open_options local;
    kt_instance *instance = NULL;
    const char *error = kt_rt_read_options(&local, sizeof local, options)
                            ? open_refusal(program, &local)
                            : "the options set a field that this runtime does not know";
    if (!error) error = place_instance(program, &local, &instance);
    if (!error) error = kt_rt_read_communicator(&instance->ranks.table, local.communicator);
    if (!error) error = kt_rt_bind_variables(instance);
    if (local.error) *local.error = error;
    if (error) {
        kt_rt_close(instance);
        return NULL;
    }
    if (local.seed) restart_random_state(instance->store, local.seed);
    return instance;
}

void kt_rt_close(kt_instance *instance) {
    if (!instance) return;
    kt_rt_team_close(&instance->team);
    kt_rt_close_snapshots(instance);
    kt_rt_unbind_variables(instance);
    kt_store_release(instance->first_store);
    free(instance->allocation);
}

kt_store *kt_instance_store(const kt_instance *instance) {
    return instance ? instance->store : NULL;
}

const char *kt_instance_error(const kt_instance *instance) {
    return instance ? instance->error : "the instance is NULL";
}

void kt_rt_enter(kt_instance *instance) {
    kt_rt_adopt_snapshot(instance);
    if (instance->bound_version != kt_rt_store_load_version(instance->store))
        kt_rt_locate_variables(instance);
    instance->error = NULL;
    instance->ranks.model = 0;
    if (!instance->flush_denormals) return;
    instance->caller_mode = kt_rt_get_float_mode();
    kt_rt_set_float_mode(kt_rt_without_denormals(instance->caller_mode));
}

int kt_rt_leave(kt_instance *instance) {
    if (instance->flush_denormals) kt_rt_set_float_mode(instance->caller_mode);
    return KT_OK;
}

int kt_rt_fail(kt_instance *instance, int64_t status, const char *message) {
    if (instance->ranks.model) kt_rt_ranks_fail(&instance->ranks.table, (kt_status)status, message);
    instance->error = message;
    kt_rt_leave(instance);
    return (int)status;
}

void kt_rt_join(kt_instance *instance, int64_t fingerprint) {
    instance->ranks.model = (uint64_t)fingerprint;
}

/* Every rank knows of such a failure already. */
static int end_if_failed(kt_instance *instance, kt_status status) {
    if (status == KT_OK) return KT_OK;
    instance->ranks.model = 0;
    return kt_rt_fail(instance, status, instance->message.text);
}

int kt_rt_communicate(kt_instance *instance, const kt_rt_collective *op) {
    return end_if_failed(instance, kt_rt_ranks_run(&instance->ranks, op));
}

int kt_rt_replicate(kt_instance *instance, int64_t function, const char *names) {
    uint64_t loaded = kt_rt_store_load_version(instance->store);
    kt_status status = kt_rt_ranks_replicate(&instance->ranks, instance->store, names,
                                             instance->replications[function] != loaded);
    if (status == KT_OK) instance->replications[function] = loaded;
    return end_if_failed(instance, status);
}

void kt_rt_parallel(kt_instance *instance, kt_task *task, void *context, int64_t count) {
    kt_rt_team_run(&instance->team, task, context, count);
}
