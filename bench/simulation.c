#include "simulation.h"

#include "peak.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_WORKERS = 64,
    MOST_TASKS = 512 /* a longer loop is timed in so many slices */
};

/* What waking the workers and waiting for the last of them is taken to cost. */
static const double fork_seconds = 2e-6;

/* A step is serial stages with a parallel loop between each two. */
typedef struct {
    const char *name;
    int64_t count;        /* of the loop; 0 in a serial stage */
    double seconds;       /* run as a whole */
    double *task_seconds; /* run in slices */
} stage;

typedef enum {
    WARMING, /* runs `prepare`, which is no part of a step */
    NAMING,  /* finds the stages, and their kernels in the profile */
    TIMING_STAGES,
    TIMING_TASKS
} pass;

struct simulation {
    kt_module *module;
    stage *stages;
    size_t stage_count;

    pass pass;
    size_t next; /* the stage that is running */
    double began;
    double *kernel_seconds; /* the profile, as the last stage left it */
};

static void require(bool holds, const char *problem) {
    if (holds) return;
    fprintf(stderr, "simulation: %s\n", problem);
    exit(EXIT_FAILURE);
}

static void *resize(void *items, size_t count, size_t size) {
    items = realloc(items, (count + 1) * size);
    require(items, "out of memory");
    return items;
}

static int64_t tasks_of(const stage *s) {
    return s->count < MOST_TASKS ? s->count : MOST_TASKS;
}

/* Measuring */

/* The kernel that has taken longest since the last look, or NULL. The clock of a parallel kernel
 * stops only after its loop, so the first to have run names a loop that still has no name. */
static const char *read_profile(simulation *s, stage *last_loop) {
    const char *slowest = NULL;
    double most = 0;
    kt_kernel_profile line;
    for (size_t i = 0; kt_module_profile(s->module, i, &line); i++) {
        double spent = line.seconds - s->kernel_seconds[i];
        s->kernel_seconds[i] = line.seconds;
        if (spent > 0 && last_loop && !last_loop->name) {
            last_loop->name = line.description;
        } else if (spent > most) {
            most = spent;
            slowest = line.description;
        }
    }
    return slowest;
}

static void add_stage(simulation *s, int64_t count) {
    s->stages = resize(s->stages, s->stage_count + 1, sizeof(stage));
    stage *added = &s->stages[s->stage_count++];
    bool follows_loop = !count && added != s->stages;
    *added = (stage){read_profile(s, follows_loop ? added - 1 : NULL), count, INFINITY};
    added->task_seconds = resize(NULL, (size_t)tasks_of(added), sizeof(double));
    for (int64_t i = 0; i < tasks_of(added); i++)
        added->task_seconds[i] = INFINITY;
}

static stage *current_stage(const simulation *s, int64_t count) {
    require(s->next < s->stage_count && s->stages[s->next].count == count,
            "the loops differ from step to step");
    return &s->stages[s->next];
}

static void end_stage(simulation *s, int64_t count) {
    double seconds = seconds_now() - s->began;
    if (s->pass == NAMING) add_stage(s, count);
    if (s->pass == TIMING_STAGES) {
        stage *ended = current_stage(s, count);
        ended->seconds = fmin(ended->seconds, seconds);
    }
    s->next++;
    s->began = seconds_now();
}

static void time_tasks(stage *loop, kt_task *task, void *context) {
    for (int64_t i = 0, tasks = tasks_of(loop); i < tasks; i++) {
        double start = seconds_now();
        task(context, loop->count * i / tasks, loop->count * (i + 1) / tasks, 0);
        loop->task_seconds[i] = fmin(loop->task_seconds[i], seconds_now() - start);
    }
}

static void run_loop(void *user, kt_task *task, void *context, int64_t count) {
    simulation *s = user;
    end_stage(s, 0);
    if (s->pass == TIMING_TASKS)
        time_tasks(current_stage(s, count), task, context);
    else
        task(context, 0, count, 0);
    end_stage(s, count);
}

static void run_step(simulation *s, const trial *t, pass kind) {
    s->pass = kind;
    s->next = 0;
    s->began = seconds_now();
    trial_step(t, s->module);
    end_stage(s, 0);
}

simulation *simulation_new(const trial *t, int32_t rounds) {
    simulation *s = calloc(1, sizeof *s);
    require(s, "out of memory");
    s->module = trial_compile_hosted(t, MOST_WORKERS, run_loop, s);
    run_step(s, t, WARMING);

    kt_kernel_profile line;
    for (size_t i = 0; kt_module_profile(s->module, i, &line); i++) {
        s->kernel_seconds = resize(s->kernel_seconds, i + 1, sizeof(double));
        s->kernel_seconds[i] = line.seconds;
    }
    run_step(s, t, NAMING);
    for (int32_t round = 0; round < rounds; round++) {
        run_step(s, t, TIMING_STAGES);
        run_step(s, t, TIMING_TASKS);
    }
    return s;
}

void simulation_free(simulation *s) {
    for (size_t i = 0; i < s->stage_count; i++)
        free(s->stages[i].task_seconds);
    kt_module_free(s->module);
    free(s->kernel_seconds);
    free(s->stages);
    free(s);
}

/* Simulating */

/* Each task in turn goes to the worker that is free first. */
static double deal_tasks(const stage *loop, int32_t workers) {
    double busy_until[MOST_WORKERS] = {0}, end = 0;
    for (int64_t i = 0; i < tasks_of(loop); i++) {
        double *first = busy_until;
        for (double *other = busy_until; other < busy_until + workers; other++)
            if (*other < *first) first = other;
        *first += loop->task_seconds[i];
        end = fmax(end, *first);
    }
    return end;
}

/* One worker gets the better of the two timings, so no speed-up exceeds the number of workers. */
static double stage_seconds(const stage *s, int32_t workers) {
    if (!s->count) return s->seconds;
    double dealt = deal_tasks(s, workers);
    return workers == 1 ? fmin(s->seconds, dealt) : dealt + fork_seconds;
}

double simulation_seconds(const simulation *s, int32_t workers) {
    require(workers >= 1 && workers <= MOST_WORKERS, "there must be 1 to 64 workers");
    double total = 0;
    for (size_t i = 0; i < s->stage_count; i++)
        total += stage_seconds(&s->stages[i], workers);
    return total;
}

double simulation_serial_share(const simulation *s) {
    double serial = 0;
    for (size_t i = 0; i < s->stage_count; i++)
        if (!s->stages[i].count) serial += s->stages[i].seconds;
    return serial / simulation_seconds(s, 1);
}

typedef struct {
    const stage *stage;
    double lost; /* seconds beyond those of a perfect cut */
} limit;

static int most_lost_first(const void *a, const void *b) {
    double x = ((const limit *)a)->lost, y = ((const limit *)b)->lost;
    return (x < y) - (x > y);
}

void simulation_print_limits(const simulation *s, int32_t workers, size_t count) {
    double total = simulation_seconds(s, workers);
    limit *limits = resize(NULL, s->stage_count, sizeof *limits);
    for (size_t i = 0; i < s->stage_count; i++) {
        const stage *it = &s->stages[i];
        limits[i] = (limit){it, stage_seconds(it, workers) - stage_seconds(it, 1) / workers};
    }
    qsort(limits, s->stage_count, sizeof *limits, most_lost_first);

    printf("  %6s %10s %8s %9s  slowest kernel, of %zu parallel loops and what lies between\n",
           "lost", "alone us", "tasks", "speed-up", s->stage_count / 2);
    for (const limit *it = limits; it < limits + count && it < limits + s->stage_count; it++) {
        double alone = stage_seconds(it->stage, 1);
        printf("  %5.1f%% %10.1f %8lld %8.1fx  %s\n", 100 * it->lost / total, alone * 1e6,
               it->stage->count ? (long long)it->stage->count : 1,
               alone / stage_seconds(it->stage, workers),
               it->stage->name ? it->stage->name : "(no kernel)");
    }
    free(limits);
}
