/* Calls the generated functions. It links their object, the kernels and the runtime, and neither
 * the compiler nor the shared library. */
#include <stdio.h>

#include "vision.h"

static int sample(vision *model) {
    const float image[2][3] = {{0, 1, 2}, {4, 5, 6}}, point[2] = {1.25F, 0.5F};
    float value, by_image[6], by_point[2];
    int status = vision_sample(model, 1, &image[0][0], point, &value, by_image, by_point);
    if (!status)
        printf("sample %g, gradient of its square (%g, %g)\n", value, by_point[0], by_point[1]);
    return status;
}

static int pick(vision *model) {
    const float boxes[3][4] = {{0, 0, 4, 4}, {0, 1, 4, 4}, {5, 5, 6, 6}};
    const float scores[3] = {0.8F, 0.9F, 0.3F};
    int32_t picks[3], count;
    int status = vision_pick(model, 3, &boxes[0][0], scores, picks, &count);
    if (!status) printf("%d boxes: %d %d %d\n", count, picks[0], picks[1], picks[2]);
    return status;
}

int main(void) {
    vision *model = vision_open(NULL);
    bool failed = !model || sample(model) || pick(model);
    if (failed) fprintf(stderr, "the model failed\n");
    if (model) vision_close(model);
    return failed;
}
