/* Writes a small data set in the format of Fashion-MNIST. A class is a bright bar over dim noise.
 */
#include "dataset.h"

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

static gzFile create_idx(const char *folder, const char *part, int rank, int count) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%s-idx%d-ubyte.gz", folder, part,
             rank == 1 ? "labels" : "images", rank);
    gzFile file = gzopen(path, "wb");
    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    int header[] = {0x800 + rank, count, IMAGE_SIDE, IMAGE_SIDE};
    for (int word = 0; word <= rank; word++)
        for (int shift = 24; shift >= 0; shift -= 8)
            gzputc(file, header[word] >> shift & 0xff);
    return file;
}

static bool write_part(const char *folder, const char *part, int count) {
    gzFile images = create_idx(folder, part, 3, count);
    gzFile labels = create_idx(folder, part, 1, count);
    for (int i = 0; i < count; i++) {
        int label = i % CLASS_COUNT;
        gzputc(labels, label);
        for (int pixel = 0; pixel < IMAGE_PIXELS; pixel++)
            gzputc(images, pixel % IMAGE_SIDE / 2 == label + 2 ? 255 : rand() % 64);
    }
    int image_status = gzclose(images);
    return gzclose(labels) == Z_OK && image_status == Z_OK;
}

int main(int argc, char **argv) {
    /* Neither count is a multiple of the batch size. */
    bool ok = argc == 2 && write_part(argv[1], "train", 650) && write_part(argv[1], "t10k", 150);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
