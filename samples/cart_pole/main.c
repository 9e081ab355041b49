/* Learns by trial and error to balance a pole on a cart. It links no compiler and no LLVM. */
#include "agent.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_STEPS = AGENT_LEARN_STEPS_MAX, MAX_EPISODES = 5000, GOAL = 475 };
enum { POSITION, SPEED, ANGLE, SPIN, SENSES };

/* 20 ms of a cart of 1 kg under a pole of 0.1 kg and 1 m. False once either is out of bounds. */
static bool simulate(const float *now, bool pushes_right, float *next) {
    const float tick = 0.02F, gravity = 9.8F, mass = 1.1F, pole_mass = 0.1F, arm = 0.5F;
    float force = pushes_right ? 10 : -10, sine = sinf(now[ANGLE]), cosine = cosf(now[ANGLE]);
    float thrust = (force + pole_mass * arm * now[SPIN] * now[SPIN] * sine) / mass;
    float inertia = arm * (4.0F / 3 - pole_mass * cosine * cosine / mass);
    float turning = (gravity * sine - cosine * thrust) / inertia;
    next[POSITION] = now[POSITION] + tick * now[SPEED];
    next[SPEED] = now[SPEED] + tick * (thrust - pole_mass * arm * turning * cosine / mass);
    next[ANGLE] = now[ANGLE] + tick * now[SPIN];
    next[SPIN] = now[SPIN] + tick * turning;
    return fabsf(next[POSITION]) < 2.4F && fabsf(next[ANGLE]) < 0.21F;
}

/* Plays one episode and learns from it. Returns its length, or 0 if a call failed. */
static int practise(agent *model) {
    float states[MAX_STEPS + 1][SENSES], returns[MAX_STEPS], later = 0;
    int32_t actions[MAX_STEPS];
    for (int i = 0; i < SENSES; i++)
        states[0][i] = 0.1F * (float)rand() / (float)RAND_MAX - 0.05F;

    int steps = 0;
    for (bool stands = true; stands && steps < MAX_STEPS; steps++) {
        if (agent_act(model, states[steps], &actions[steps]) != KT_OK) return 0;
        stands = simulate(states[steps], actions[steps], states[steps + 1]);
    }
    if (steps == MAX_STEPS) return steps; /* with no fall, no action was worse than another */
    for (int i = steps - 1; i >= 0; i--)
        returns[i] = later = 1 + 0.99F * later; /* a step earns 1, and later ones count less */
    return agent_learn(model, steps, states[0], actions, returns) == KT_OK ? steps : 0;
}

int main(void) {
    const char *error = NULL;
    agent *model = agent_open(KT_OPEN(.threads = 1, .error = &error));
    if (!model) {
        fprintf(stderr, "%s\n", error);
        return EXIT_FAILURE;
    }
    double average = 0;
    for (int episode = 1; episode <= MAX_EPISODES && average < GOAL; episode++) {
        int steps = practise(model);
        if (!steps) {
            fprintf(stderr, "%s\n", agent_error(model));
            break;
        }
        average += 0.05 * (steps - average);
        if (episode % 50 == 0 || average >= GOAL)
            printf("episode %d: the pole stays up for %.0f steps\n", episode, average);
    }
    agent_close(model);
    return average >= GOAL ? EXIT_SUCCESS : EXIT_FAILURE;
}
