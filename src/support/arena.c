#include "support/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "support/common.h"

enum { SMALLEST_CHUNK = 8 << 10, LARGEST_CHUNK = 1 << 20 };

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
    bytes = round_up(bytes ? bytes : 1, alignof(max_align_t));
    if (!memory->next || bytes > (size_t)(memory->end - memory->next)) {
        size_t usual = MIN(MAX(memory->reserved, SMALLEST_CHUNK), LARGEST_CHUNK);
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
