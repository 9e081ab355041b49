/* The runtime's own threads.
 *
 * A loop is cut into slices, and each worker is dealt a contiguous share of them: the same one for
 * the same count, so that its data is still in its cache. The caller is worker 0. A worker takes
 * slices from the front of its own share, and then steals from the back of the others'.
 *
 *     worker 0        worker 1        worker 2, which is late
 *     [0 0 0 0 0 0]   [1 1 1 1 1 1]   [1 0 0 1 1 1]
 *
 * The caller waits for slices to end, and never for a thread to arrive. So a worker that is asleep,
 * has lost its core between loops or could not start holds nobody up.
 *
 * Instances with the same thread count share a pool. One that finds it in use moves to another, so
 * there are as many pools as there have been loops at one time. */
#include "runtime/threads.h"

#ifdef KT_RT_HAS_POOL

#include <stdlib.h>

enum {
    SLICES_IN_SHARE = 32,
    CACHE_LINE_PAIR = 128, /* what a core fetches at once */
    PAUSES_IN_ROUND = 256,
    /* Long enough to span a serial kernel, or the host's work between two calls. */
    WORKER_SPIN_MICROSECONDS = 1000,
    /* Well under a time slice: if the worker that it waits for has lost its core, the caller's own
     * is the best place for that worker to go on. */
    CALLER_SPIN_MICROSECONDS = 200,
    ACTIVE_SPIN_MICROSECONDS = 200000
};

typedef struct {
    _Alignas(8) uint32_t loop; /* its number, which may wrap */
    uint16_t begin, end;
} slice_range;
_Static_assert(KT_RT_MAX_THREADS <= UINT16_MAX / SLICES_IN_SHARE, "too many slices");

typedef struct {
    _Alignas(CACHE_LINE_PAIR) _Atomic slice_range share; /* what nobody has taken yet */
    kt_rt_pool *pool;
    int32_t index;
    uint32_t loop; /* the last that it has come to */
    kt_rt_thread thread;
    kt_rt_event alarm;
} pool_worker;

/* The fields are grouped by who writes them, and how often. */
struct kt_rt_pool {
    int32_t size;
    int32_t caller_spin, worker_spin; /* in microseconds */
    int32_t teams;                    /* this and the next are under the lock of the list */
    kt_rt_pool *next;
    void *allocation;
    atomic_bool is_ending;
    atomic_bool is_asleep[KT_RT_MAX_THREADS];

    _Alignas(CACHE_LINE_PAIR) atomic_bool is_taken;
    int32_t started; /* with the caller */
    bool is_refused; /* the system has denied it a thread */

    /* A worker may read `loop` and `slices` only while it holds a slice that has not ended. */
    _Alignas(CACHE_LINE_PAIR) kt_rt_loop loop;
    uint32_t slices;
    _Atomic int32_t shares;

    _Alignas(CACHE_LINE_PAIR) _Atomic uint32_t unfinished_slices;
    pool_worker workers[];
};

/* Waiting */

/* The caller learns it from the count of slices. The others only write to that, and learn it from
 * their next share. */
static bool is_loop_over(pool_worker *self) {
    if (self->index == 0) return self->pool->unfinished_slices == 0;
    slice_range share = self->share;
    return share.loop != self->loop || self->pool->is_ending;
}

/* Whoever clears the flag owes the sleeper an alarm. */
static bool wake_worker(kt_rt_pool *pool, int32_t index) {
    if (!pool->is_asleep[index] || !atomic_exchange(&pool->is_asleep[index], false)) return false;
    kt_rt_event_set(&pool->workers[index].alarm);
    return true;
}

/* Each worker that finds work wakes two more, so that none makes a system call for every core. */
static void wake_two_workers(kt_rt_pool *pool) {
    int32_t shares = pool->shares;
    for (int32_t index = 1, woken = 0; index < shares && woken < 2; index++)
        woken += wake_worker(pool, index);
}

/* An idle worker offers its core to other threads. It thus tends to lose the core here, where
 * nobody waits for it, and not in the middle of a slice. */
static bool spin_until_over(pool_worker *self) {
    int32_t limit = self->index ? self->pool->worker_spin : self->pool->caller_spin;
    for (int64_t start = 0, now = 0; now - start < limit;) {
        for (int i = 0; i < PAUSES_IN_ROUND; i++) {
            if (is_loop_over(self)) return true;
            kt_rt_pause();
        }
        if (self->index) kt_rt_os_yield();
        now = kt_rt_microseconds();
        if (!start) start = now;
    }
    return false;
}

/* It may also return sooner. */
static void wait_until_over(pool_worker *self) {
    if (spin_until_over(self)) return;
    atomic_bool *is_asleep = &self->pool->is_asleep[self->index];
    *is_asleep = true;
    if (!is_loop_over(self) || !atomic_exchange(is_asleep, false)) kt_rt_event_wait(&self->alarm);
}

/* Working */

/* Takes half of what is left, if the share is of the loop that `self` is on. */
static bool take_slices(const pool_worker *self, pool_worker *owner, slice_range *taken) {
    slice_range left = atomic_load_explicit(&owner->share, memory_order_relaxed), rest;
    do {
        if (left.loop != self->loop || left.begin == left.end) return false;
        int half = (left.end - left.begin + 1) / 2;
        *taken = rest = left;
        if (owner == self)
            taken->end = rest.begin = (uint16_t)(left.begin + half);
        else
            taken->begin = rest.end = (uint16_t)(left.end - half);
    } while (!atomic_compare_exchange_weak(&owner->share, &left, rest));
    return true;
}

/* count * slice / slices, without the overflow. */
static int64_t slice_start(const kt_rt_pool *pool, uint32_t slice) {
    int64_t count = pool->loop.count, slices = pool->slices;
    return count == slices ? slice : count / slices * slice + count % slices * slice / slices;
}

static void empty_share(pool_worker *self, pool_worker *owner) {
    kt_rt_pool *pool = self->pool;
    uint32_t finished = 0;
    for (slice_range taken; take_slices(self, owner, &taken);) {
        if (!finished) {
            wake_two_workers(pool);
            kt_rt_set_float_mode(pool->loop.mode);
        }
        pool->loop.task(pool->loop.context, slice_start(pool, taken.begin),
                        slice_start(pool, taken.end), self->index);
        finished += taken.end - taken.begin;
    }
    if (finished && atomic_fetch_sub(&pool->unfinished_slices, finished) == finished)
        wake_worker(pool, 0);
}

static void work_on_loop(pool_worker *self) {
    kt_rt_pool *pool = self->pool;
    slice_range share = self->share;
    self->loop = share.loop;
    int32_t shares = pool->shares;
    empty_share(self, self);
    for (int32_t step = 1; step < shares && !is_loop_over(self); step++)
        empty_share(self, &pool->workers[(self->index + step) % shares]);
}

static void *run_worker(void *worker) {
    pool_worker *self = worker;
    kt_rt_unbind_worker();
    while (!self->pool->is_ending) {
        wait_until_over(self);
        work_on_loop(self);
    }
    return NULL;
}

/* Returns how many of the workers wanted there are. */
static int32_t start_workers(kt_rt_pool *pool, int32_t wanted) {
    while (pool->started < wanted && !pool->is_refused) {
        pool_worker *worker = &pool->workers[pool->started];
        pool->is_refused = !kt_rt_thread_start(&worker->thread, run_worker, worker);
        if (!pool->is_refused) pool->started++;
    }
    return pool->started < wanted ? pool->started : wanted;
}

static void run_on_pool(kt_rt_pool *pool, const kt_rt_loop *loop) {
    int64_t count = loop->count;
    uint32_t shares = start_workers(pool, count < pool->size ? (int32_t)count : pool->size);
    uint32_t slices = shares * SLICES_IN_SHARE;
    if (count < slices) slices = (uint32_t)count;
    pool->loop = *loop;
    pool->slices = slices;
    atomic_store_explicit(&pool->shares, shares, memory_order_relaxed);
    atomic_store_explicit(&pool->unfinished_slices, slices, memory_order_relaxed);
    slice_range share = {.loop = pool->workers[0].loop + 1};
    for (uint32_t i = 0; i < shares; i++) {
        share.begin = share.end;
        share.end = (uint16_t)(slices * (i + 1) / shares);
        atomic_store_explicit(&pool->workers[i].share, share, memory_order_release);
    }
    work_on_loop(pool->workers);
    while (pool->unfinished_slices)
        wait_until_over(pool->workers);
}

/* The list of pools */

static kt_rt_pool *all_pools;

/* Leaves the pool idle and without threads, whatever it was doing. */
static void reset_pool(kt_rt_pool *pool) {
    for (int32_t i = 0; i < pool->size; i++) {
        pool->workers[i] = (pool_worker){.pool = pool, .index = i};
        kt_rt_event_init(&pool->workers[i].alarm);
        pool->is_asleep[i] = false;
    }
    pool->started = 1;
    pool->is_refused = false;
    pool->is_ending = false;
    pool->is_taken = false;
}

static int32_t spin_microseconds(int32_t usual) {
    const char *policy = kt_rt_os_setting("OMP_WAIT_POLICY");
    if (policy && kt_rt_compare_caseless(policy, "passive") == 0) return 0;
    return policy && kt_rt_compare_caseless(policy, "active") == 0 ? ACTIVE_SPIN_MICROSECONDS
                                                                   : usual;
}

static kt_rt_pool *add_pool(int32_t size) {
    char *memory = calloc(1, CACHE_LINE_PAIR + sizeof(kt_rt_pool) + size * sizeof(pool_worker));
    if (!memory) return NULL;
    kt_rt_pool *pool = (kt_rt_pool *)(memory + (0 - (uintptr_t)memory) % CACHE_LINE_PAIR);
    pool->allocation = memory;
    pool->size = size;
    pool->caller_spin = spin_microseconds(CALLER_SPIN_MICROSECONDS);
    pool->worker_spin = spin_microseconds(WORKER_SPIN_MICROSECONDS);
    reset_pool(pool);
    pool->next = all_pools;
    return all_pools = pool;
}

static bool take_pool(kt_rt_pool *pool) {
    return !atomic_exchange_explicit(&pool->is_taken, true, memory_order_acquire);
}

static void end_workers(kt_rt_pool *pool) {
    pool->is_ending = true;
    for (int32_t i = 1; i < pool->started; i++)
        wake_worker(pool, i);
    for (int32_t i = 1; i < pool->started; i++)
        kt_rt_thread_join(pool->workers[i].thread);
    for (int32_t i = 0; i < pool->size; i++)
        kt_rt_event_destroy(&pool->workers[i].alarm);
}

void kt_rt_pool_leave(kt_rt_team *team) {
    kt_rt_pool *pool = team->pool;
    if (!pool) return;
    kt_rt_pools_lock();
    team->pool = NULL;
    bool is_last = --pool->teams == 0;
    kt_rt_pool **link = &all_pools;
    while (*link != pool)
        link = &(*link)->next;
    if (is_last) *link = pool->next;
    kt_rt_pools_unlock();
    if (!is_last) return;
    end_workers(pool);
    free(pool->allocation);
}

static bool take_another_pool(kt_rt_team *team) {
    kt_rt_pool_leave(team);
    kt_rt_pools_lock();
    kt_rt_pool *pool = all_pools;
    while (pool && !(pool->size == team->threads && take_pool(pool)))
        pool = pool->next;
    if (!pool && (pool = add_pool(team->threads))) take_pool(pool);
    if (pool) pool->teams++;
    team->pool = pool;
    kt_rt_pools_unlock();
    return pool != NULL;
}

bool kt_rt_pool_run(kt_rt_team *team, const kt_rt_loop *loop) {
    if (!(team->pool && take_pool(team->pool)) && !take_another_pool(team)) return false;
    run_on_pool(team->pool, loop);
    atomic_store_explicit(&team->pool->is_taken, false, memory_order_release);
    return true;
}

#ifdef KT_RT_POSIX

void kt_rt_pools_forget_workers(void) {
    for (kt_rt_pool *pool = all_pools; pool; pool = pool->next)
        reset_pool(pool);
}

/* A host may unload this code with an instance still open. This also runs at exit, where other
 * threads may be in calls, so it waits for none of them and leaves each pool usable. */
__attribute__((destructor)) static void end_idle_workers(void) {
    if (!kt_rt_pools_try_lock()) return;
    for (kt_rt_pool *pool = all_pools; pool; pool = pool->next) {
        if (!take_pool(pool)) continue;
        end_workers(pool);
        reset_pool(pool);
    }
    kt_rt_pools_unlock();
}

#endif
#endif
