/* Runs on the microcontroller: learns four words from a few examples of each, keeps what it has
 * learned as a checkpoint, and recognizes new examples after a restart. Nothing allocates. */
#include <stdio.h>
#include <stdlib.h>

#include "spotter.h"
#include "words.h"

enum { EXAMPLES = 4 * WORDS, EPOCHS = 40, TRIALS = 5 * WORDS };
enum { FEATURES = SPOTTER_LEARN_FEATURES_COUNT };

static char memory[SPOTTER_MEMORY_BYTES(1)];
static char checkpoint[SPOTTER_VARIABLE_BYTES + 2048]; /* a real device would write it to flash */
static uint32_t noise = 2;

static void check(const spotter *model, int status) {
    if (status == KT_OK) return;
    puts(spotter_error(model));
    exit(EXIT_FAILURE);
}

static spotter *start(void) {
    return spotter_open(KT_OPEN(.memory = memory, .memory_bytes = sizeof memory));
}

static void listen_to(spotter *model, int word, float *features) {
    static float sound[SPOTTER_LISTEN_SOUND_COUNT];
    hear_word(word, &noise, sound);
    check(model, spotter_listen(model, sound, features));
}

static void learn_words(spotter *model) {
    static float features[EXAMPLES][FEATURES];
    for (int i = 0; i < EXAMPLES; i++)
        listen_to(model, i % WORDS, features[i]);
    for (int step = 0; step < EPOCHS * EXAMPLES; step++) {
        int32_t word = step % WORDS;
        float loss;
        check(model, spotter_learn(model, features[step % EXAMPLES], &word, &loss));
    }
}

static int count_recognized(spotter *model) {
    int recognized = 0;
    for (int i = 0; i < TRIALS; i++) {
        float features[FEATURES], scores[WORDS];
        listen_to(model, i % WORDS, features);
        check(model, spotter_classify(model, features, scores));
        int best = 0;
        for (int word = 1; word < WORDS; word++)
            if (scores[word] > scores[best]) best = word;
        recognized += best == i % WORDS;
    }
    return recognized;
}

int main(void) {
    spotter *model = start();
    learn_words(model);
    size_t bytes;
    check(model, spotter_save_to_memory(model, checkpoint, sizeof checkpoint, &bytes));
    spotter_close(model);

    model = start();
    check(model, spotter_load_from_memory(model, checkpoint, bytes));
    int recognized = count_recognized(model);
    printf("recognized %d of %d\n", recognized, TRIALS);
    spotter_close(model);
    return 10 * recognized >= 9 * TRIALS ? EXIT_SUCCESS : EXIT_FAILURE;
}
