/* Speaks with a Piper voice that is linked in as an object.
 *
 *     speak OUT.wav [NOISE] < PHONEME_IDS
 *
 * The input holds the ids of one sentence, as the `phoneme_id_map` of the voice's .json has them.
 * NOISE scales the voice's variation: 1 is usual, and 0 speaks the same each time. The voice
 * decides how long the sound is. docs/data-sizes.md shows how to make voice.o and voice.h. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "voice.h"

#ifndef SAMPLE_RATE
#define SAMPLE_RATE 22050 /* of the medium and high voices */
#endif

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "speak: %s\n", message);
    exit(1);
}

static int64_t read_ids(int64_t ids[VOICE_PREDICT_INPUT_COUNT]) {
    int64_t count = 0;
    for (char word[32], *end; scanf("%31s", word) == 1; count++) {
        if (count == VOICE_PREDICT_INPUT_COUNT) fail("there are more ids than the voice takes");
        ids[count] = strtoll(word, &end, 10);
        if (*end) fail("the input must be whole numbers, with spaces between");
    }
    if (!count) fail("the input has no phoneme ids");
    return count;
}

/* The least significant byte goes first. */
static void put_number(FILE *file, uint32_t number, int bytes) {
    for (int i = 0; i < bytes; i++)
        fputc((int)(number >> 8 * i & 0xFF), file);
}

/* One channel of 16-bit samples. */
static void write_wav(const char *path, const float *samples, uint32_t count) {
    enum { WIDTH = 2, FORMAT_BYTES = 16, HEADER_BYTES_LEFT = 36, PCM = 1, CHANNELS = 1 };
    FILE *file = fopen(path, "wb");
    if (!file) fail("cannot open the output file");
    fputs("RIFF", file);
    put_number(file, HEADER_BYTES_LEFT + count * WIDTH, 4);
    fputs("WAVEfmt ", file);
    put_number(file, FORMAT_BYTES, 4);
    put_number(file, PCM, 2);
    put_number(file, CHANNELS, 2);
    put_number(file, SAMPLE_RATE, 4);
    put_number(file, SAMPLE_RATE * WIDTH, 4);
    put_number(file, WIDTH, 2);
    put_number(file, 8 * WIDTH, 2);
    fputs("data", file);
    put_number(file, count * WIDTH, 4);
    for (uint32_t i = 0; i < count; i++)
        put_number(file, (uint32_t)lrintf(fmaxf(fminf(samples[i], 1), -1) * INT16_MAX), WIDTH);
    if (ferror(file) || fclose(file)) fail("cannot write the output file");
}

int main(int argc, char **argv) {
    char *rest = "";
    float noise = argc == 3 ? strtof(argv[2], &rest) : 1;
    if (argc < 2 || argc > 3 || *rest) fail("usage: speak OUT.wav [NOISE] < PHONEME_IDS");
    static int64_t ids[VOICE_PREDICT_INPUT_COUNT];
    int64_t count = read_ids(ids);

    const char *error = NULL;
    voice *model = voice_open(KT_OPEN(.error = &error));
    if (!model) fail(error);
    const float scales[] = {0.667F * noise, 1, 0.8F * noise}; /* of the sound, length and rhythm */
    static float samples[VOICE_PREDICT_OUTPUT_COUNT];
    int64_t shape[4];
    if (voice_predict(model, count, ids, &count, scales, samples, shape) != KT_OK)
        fail(voice_error(model));
    voice_close(model);

    write_wav(argv[1], samples, (uint32_t)shape[3]);
    printf("%s: %.2f seconds\n", argv[1], (double)shape[3] / SAMPLE_RATE);
    return 0;
}
