/* Prints the perplexity of the model of samples/chat on the token ids of its input, one a line. */
#include "chat.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef CHAT_PREDICT_LENGTH_MAX
#define ONE_TOKEN_AFTER(past) 1, past
#else
#define ONE_TOKEN_AFTER(past) past
#endif

static double surprise(const float *logits, int64_t token) {
    double sum = 0;
    for (int64_t i = 0; i < CHAT_PREDICT_OUTPUT_COUNT; i++)
        sum += exp((double)logits[i] - logits[token]);
    return log(sum);
}

static int fail(const char *message) {
    fprintf(stderr, "perplexity: %s\n", message);
    return EXIT_FAILURE;
}

int main(void) {
    static chat_predict_state cache;
    static float logits[CHAT_PREDICT_OUTPUT_COUNT];
    const char *error = NULL;
    chat *model = chat_open(KT_OPEN(.error = &error));
    if (!model) return fail(error);
    double total = 0;
    int64_t past = 0;
    for (char line[32]; fgets(line, sizeof line, stdin); past++) {
        int64_t token = strtoll(line, NULL, 10);
        if (token < 0 || token >= CHAT_PREDICT_OUTPUT_COUNT) return fail("that is no token");
        if (past) total += surprise(logits, token);
        if (chat_predict(model, ONE_TOKEN_AFTER(past), &token, logits, &cache) != KT_OK)
            return fail(chat_error(model));
    }
    printf("%.2f\n", exp(total / (double)(past - 1)));
    chat_close(model);
    return EXIT_SUCCESS;
}
