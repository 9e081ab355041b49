/* Stands in for a microphone: the spectrograms of made-up words, with noise. */
#ifndef WORDS_H
#define WORDS_H

#include <stdint.h>

enum { FRAMES = 49, BANDS = 10, WORDS = 4 };

static inline float next_noise(uint32_t *state) {
    *state = *state * 1664525 + 1013904223;
    return (float)(*state >> 8) / (1 << 24) - 0.5f;
}

/* A word is a tone that stays low, stays high, warbles or pulses. */
static inline void hear_word(int word, uint32_t *state, float *sound) {
    int start = (int)(8 * (next_noise(state) + 0.5f));
    for (int frame = 0; frame < FRAMES; frame++) {
        int time = frame + start;
        int pitches[WORDS] = {1, 8, 2 + time % 6, time / 4 % 2 ? 5 : -9};
        for (int band = 0; band < BANDS; band++) {
            int distance = (band - pitches[word]) * (band - pitches[word]);
            *sound++ = 4.0f / (float)(1 + distance) + next_noise(state);
        }
    }
}

#endif
