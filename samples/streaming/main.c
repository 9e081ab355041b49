/* An LSTM plays blocks of audio, while a second thread teaches it to sound like an amplifier.
 *
 * The audio thread never allocates, locks or waits. It owns the stream's state, so the sound goes
 * on unbroken each time that new weights arrive. */
#include "amp.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { BLOCK = 64, LESSON = AMP_TRAIN_FRAMES_MAX, LESSONS = 1500, LESSONS_PER_HAND_OVER = 10 };

/* Two tones, and what an overdrive with a low-pass filter makes of them. */
typedef struct {
    double time;
    float filtered;
} rig;

static void record(rig *r, int frames, float *dry, float *wet) {
    for (int i = 0; i < frames; i++, r->time++) {
        dry[i] = (float)(0.5 * sin(0.05 * r->time) + 0.3 * sin(0.313 * r->time));
        wet[i] = r->filtered += 0.3F * (tanhf(4 * dry[i]) - r->filtered);
    }
}

typedef struct {
    amp *player, *learner;
    atomic_bool is_over;
} session;

static void *teach(void *context) {
    session *s = context;
    rig source = {0};
    amp_train_state state;
    amp_train_reset(&state);
    for (int lesson = 1; lesson <= LESSONS; lesson++) {
        float dry[LESSON], wanted[LESSON], loss;
        record(&source, LESSON, dry, wanted);
        if (amp_train(s->learner, LESSON, dry, wanted, &loss, &state) != KT_OK) break;
        if (lesson % LESSONS_PER_HAND_OVER == 0) amp_publish(s->player, amp_store(s->learner));
    }
    s->is_over = true;
    return NULL;
}

/* What an audio callback would do. Returns the block's mean squared error. */
static float play_block(amp *player, amp_process_state *state, rig *source) {
    float dry[BLOCK], wanted[BLOCK], wet[BLOCK], total = 0;
    record(source, BLOCK, dry, wanted);
    if (amp_process(player, BLOCK, dry, wet, state) != KT_OK) return NAN;
    for (int i = 0; i < BLOCK; i++)
        total += (wet[i] - wanted[i]) * (wet[i] - wanted[i]);
    return total / BLOCK;
}

/* Returns whether the error fell to a hundredth. */
static bool perform(session *s) {
    rig source = {0};
    amp_process_state state;
    amp_process_reset(&state);
    float first_error = play_block(s->player, &state, &source);

    pthread_t teacher;
    if (pthread_create(&teacher, NULL, teach, s) != 0) return false;
    long blocks = 0;
    for (; !s->is_over; blocks++)
        play_block(s->player, &state, &source);
    float last_error = play_block(s->player, &state, &source);
    pthread_join(teacher, NULL);

    printf("Played %ld blocks while learning. The error went from %.5f to %.5f.\n", blocks,
           first_error, last_error);
    return last_error < first_error / 100;
}

int main(void) {
    static char memory[AMP_MEMORY_BYTES(1)];
    session s = {
        .player = amp_open(KT_OPEN(.threads = 1, .flush_denormals = true, .memory = memory,
                                   .memory_bytes = sizeof memory)),
        .learner = amp_open(KT_OPEN(.threads = 1, .flush_denormals = true)),
    };
    bool ok = s.player && s.learner && perform(&s);
    if (!ok) fprintf(stderr, "The model did not open, or did not learn.\n");
    amp_close(s.player);
    amp_close(s.learner);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
