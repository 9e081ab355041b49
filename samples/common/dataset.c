#include "dataset.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { IDX_OF_BYTES = 0x800, MAX_ITEMS = 1000000 };

/* A big-endian word, or -1 at the end of the file. */
static int64_t read_word(gzFile file) {
    uint8_t bytes[4];
    if (gzread(file, bytes, 4) != 4) return -1;
    return (int64_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/* Reads labels at rank 1 and images at rank 3. Returns what is wrong, or NULL. */
static const char *read_idx(gzFile file, int rank, uint8_t **data, int64_t *count) {
    if (read_word(file) != IDX_OF_BYTES + rank) return "not an IDX file of the expected kind";
    *count = read_word(file);
    if (*count < 1 || *count > MAX_ITEMS) return "expected between one and a million items";
    size_t bytes = (size_t)*count;
    for (int axis = 1; axis < rank; axis++) {
        if (read_word(file) != IMAGE_SIDE) return "the images are not 28 by 28";
        bytes *= IMAGE_SIDE;
    }
    *data = malloc(bytes);
    if (!*data) return "out of memory";
    return gzfread(*data, 1, bytes, file) == bytes ? NULL : "the file is cut short or damaged";
}

static bool load_file(const char *folder, const char *part, int rank, uint8_t **data,
                      int64_t *count) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%s-idx%d-ubyte.gz", folder, part,
             rank == 1 ? "labels" : "images", rank);
    gzFile file = gzopen(path, "rb");
    const char *error = file ? read_idx(file, rank, data, count) : strerror(errno);
    if (file) gzclose(file);
    if (error) fprintf(stderr, "%s: %s\n", path, error);
    return !error;
}

bool dataset_load(dataset *set, const char *folder, const char *part) {
    int64_t label_count = 0;
    *set = (dataset){0};
    if (!load_file(folder, part, 3, &set->images, &set->count) ||
        !load_file(folder, part, 1, &set->labels, &label_count))
        return false;
    if (label_count == set->count) return true;
    fprintf(stderr, "%s: the %s images and labels differ in number\n", folder, part);
    return false;
}

void dataset_free(dataset *set) {
    free(set->images);
    free(set->labels);
}
