#include "support/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "support/common.h"

/* With ARENA_UNPOOLED each allocation comes from the heap, where a test can make it fail and ASan
 * can see its ends. */
#ifdef ARENA_UNPOOLED
static const size_t smallest_chunk = 1, largest_chunk = 1, alignment = 1;
#else
static const size_t smallest_chunk = 8 << 10, largest_chunk = 1 << 20;
static const size_t alignment = alignof(max_align_t);
#endif

struct arena_chunk {
    struct arena_chunk *previous;
    alignas(max_align_t) char data[];
};

static void *exhausted(arena *memory) {
    memory->exhausted = true;
    if (memory->escape) longjmp(*memory->escape, 1);
    return NULL;
}

void *arena_alloc(arena *memory, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return exhausted(memory);
    bytes = round_up(bytes ? bytes : 1, alignment);
    if (!memory->next || bytes > (size_t)(memory->end - memory->next)) {
        size_t usual = MIN(MAX(memory->reserved, smallest_chunk), largest_chunk);
        size_t room = MAX(bytes, usual);
        struct arena_chunk *chunk = calloc(1, sizeof *chunk + room);
        if (!chunk) return exhausted(memory);
        chunk->previous = memory->chunks;
        memory->chunks = chunk;
        memory->reserved += room;
        if (bytes >= usual) return chunk->data; /* the current chunk may still have room */
        memory->next = chunk->data;
        memory->end = chunk->data + room;
    }
    memory->next += bytes;
    return memory->next - bytes;
}

void *arena_copy(arena *memory, const void *data, size_t count, size_t size) {
    void *copy = arena_alloc(memory, count, size);
    if (copy && count && size) memcpy(copy, data, count * size);
    return copy;
}

char *arena_string(arena *memory, const char *string) {
    return string ? arena_copy(memory, string, strlen(string) + 1, 1) : NULL;
}

void arena_free(arena *memory) {
    while (memory->chunks) {
        struct arena_chunk *chunk = memory->chunks;
        memory->chunks = chunk->previous;
        free(chunk);
    }
    *memory = (arena){0};
}

/* Apart from arena_run because a longjmp may clobber the locals of the function that set it. */
static bool run_guarded(arena *scratch, void (*work)(arena *, void *), void *context) {
    jmp_buf escape;
    if (setjmp(escape)) return false;
    scratch->escape = &escape;
    work(scratch, context);
    scratch->escape = NULL;
    return true;
}

bool arena_run(void (*work)(arena *scratch, void *context), void *context) {
    arena scratch = {0};
    bool finished = run_guarded(&scratch, work, context);
    arena_free(&scratch);
    return finished;
}
