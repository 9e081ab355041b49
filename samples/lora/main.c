/* Teaches a text to a language model that is linked in as an object, by training LoRA adapters over
 * its quantized weights.
 *
 *     lora EPOCHS CHECKPOINT < TOKENS
 *
 * The input holds the text's token ids. export.py writes those and the model, and docs/onnx.md
 * shows how to make lora.o and lora.h. */
#include "lora.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = LORA_TRAIN_INPUT_IDS_COUNT, MOST_TOKENS = 1 << 16 };

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "lora: %s\n", message);
    exit(EXIT_FAILURE);
}

static size_t read_tokens(int64_t *tokens) {
    size_t count = 0;
    while (count < MOST_TOKENS && scanf("%" SCNd64, &tokens[count]) == 1)
        count++;
    if (!feof(stdin)) fail("expected token ids, and fewer than 65,536");
    if (count <= LENGTH) fail("the text is shorter than one step");
    return count;
}

/* The target of each token is the next one. */
static float step(lora *model, const int64_t *tokens) {
    int32_t target[LENGTH];
    for (size_t i = 0; i < LENGTH; i++)
        target[i] = (int32_t)tokens[i + 1];
    float loss;
    if (lora_train(model, tokens, target, &loss) != KT_OK) fail(lora_error(model));
    return loss;
}

/* The last window ends with the text, and so may overlap the one before it. */
static double epoch(lora *model, const int64_t *tokens, size_t count) {
    size_t last = count - 1 - LENGTH, steps = (last + LENGTH - 1) / LENGTH + 1;
    double sum = 0;
    for (size_t i = 0; i < steps; i++)
        sum += step(model, tokens + (i + 1 < steps ? i * LENGTH : last));
    return sum / (double)steps;
}

int main(int argc, char **argv) {
    long epochs = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (epochs < 1) fail("usage: lora EPOCHS CHECKPOINT < TOKENS");
    static int64_t tokens[MOST_TOKENS];
    size_t count = read_tokens(tokens);

    const char *error = NULL;
    lora *model = lora_open(KT_OPEN(.error = &error));
    if (!model) fail(error);
    for (long i = 1; i <= epochs; i++) {
        printf("epoch %ld  loss %.4f\n", i, epoch(model, tokens, count));
        fflush(stdout);
    }
    if (lora_save(model, argv[2]) != KT_OK) fail(lora_error(model));
    lora_close(model);
    return EXIT_SUCCESS;
}
