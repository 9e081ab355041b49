#include "amp.h"

amp *player, *learner;
amp_train_state lesson_state;
int64_t frames;
float loss, *dry, *wanted;
