/* What the fuzz targets share. Each gives its bytes to a reader as a file, and aborts if the reader
 * breaks a promise. docs/fuzzing.md says how to run them. */
#ifndef TESTS_READERS_TARGET_H
#define TESTS_READERS_TARGET_H

#include "keratin/keratin.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

/* The path of `name` in a folder that goes when the process ends. It lasts for four more calls. */
const char *scratch_path(const char *name);

/* Writes a file there, and returns its path. */
const char *scratch_file(const char *name, const void *data, size_t size);

/* Where a compile cache in that folder keeps the object whose key is all zeros. */
#define ENTRY_OF_ZERO_KEY "00/0000000000000000000000000000000000000000000000000000000000000000"

/* Aborts, showing `detail`, which may be NULL, unless the condition holds. */
#define REQUIRE(condition, detail) ((condition) ? (void)0 : broken_promise(#condition, detail))
_Noreturn void broken_promise(const char *condition, const char *detail);

bool same_buffers(const kt_buffer *a, const kt_buffer *b);

/* The bytes are a .ktg file, then perhaps a NUL and its safetensors file. Returns whether they
 * loaded; a refusal must name the file, and leave the graph empty. */
bool load_graph(kt_graph *g, const uint8_t *data, size_t size);

/* A graph that trains on "x" of f32[batch,steps,2], and "target" of i32[batch] with 3 classes. */
kt_graph *new_classifier(void);

/* Five examples for it. */
kt_store *new_examples(void);

/* A run of two epochs, with validation. NULL if it refuses the examples. */
kt_fit *new_run(kt_graph *classifier, const kt_store *examples);

/* A random number below `count`, for a mutator. */
size_t pick(unsigned *seed, size_t count);

#endif
