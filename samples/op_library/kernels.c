#include "kernels.h"

#include <math.h>
#include <string.h>

/* One of the four pixels around a point. */
typedef struct {
    int64_t offset; /* of its first channel in the images */
    float weight, weight_by_x, weight_by_y;
} tap;

/* Fills in those that are inside the image, and returns their number. */
static int find_taps(const kt_buffer *images, int64_t image, const float point[2], tap taps[4]) {
    int64_t rows = images->shape[1], columns = images->shape[2], channels = images->shape[3];
    float x = point[0], y = point[1];
    if (!(x > -1 && x < (float)columns && y > -1 && y < (float)rows)) return 0;

    float left = floorf(x), top = floorf(y);
    int count = 0;
    for (int down = 0; down < 2; down++) {
        for (int right = 0; right < 2; right++) {
            int64_t row = (int64_t)top + down, column = (int64_t)left + right;
            if (row < 0 || row >= rows || column < 0 || column >= columns) continue;
            float across = right ? x - left : 1 - (x - left),
                  along = down ? y - top : 1 - (y - top);
            taps[count++] = (tap){((image * rows + row) * columns + column) * channels,
                                  across * along, right ? along : -along, down ? across : -across};
        }
    }
    return count;
}

static void clear(const kt_buffer *buffer) {
    size_t bytes = kt_buffer_bytes(buffer);
    if (bytes) memset(buffer->data, 0, bytes);
}

int resample(const kt_op_call *call) {
    const kt_buffer *images = &call->inputs[0];
    const float *pixels = images->data, *points = call->inputs[1].data;
    int64_t count = call->inputs[1].shape[1], channels = images->shape[3];
    float *samples = call->outputs[0].data;
    clear(&call->outputs[0]);
    for (int64_t i = 0; i < images->shape[0] * count; i++) {
        tap taps[4];
        int inside = find_taps(images, i / count, points + 2 * i, taps);
        for (const tap *t = taps; t < taps + inside; t++)
            for (int64_t c = 0; c < channels; c++)
                samples[i * channels + c] += t->weight * pixels[t->offset + c];
    }
    return 0;
}

int resample_gradient(const kt_op_call *call) {
    const kt_buffer *images = &call->inputs[0];
    const float *pixels = images->data, *points = call->inputs[1].data;
    const float *cotangent = call->inputs[2].data;
    int64_t count = call->inputs[1].shape[1], channels = images->shape[3];
    float *by_pixels = call->outputs[0].data, *by_points = call->outputs[1].data;
    clear(&call->outputs[0]);
    clear(&call->outputs[1]);
    for (int64_t i = 0; i < images->shape[0] * count; i++) {
        tap taps[4];
        int inside = find_taps(images, i / count, points + 2 * i, taps);
        for (const tap *t = taps; t < taps + inside; t++) {
            for (int64_t c = 0; c < channels; c++) {
                float incoming = cotangent[i * channels + c], pixel = pixels[t->offset + c];
                by_pixels[t->offset + c] += incoming * t->weight;
                by_points[2 * i] += incoming * pixel * t->weight_by_x;
                by_points[2 * i + 1] += incoming * pixel * t->weight_by_y;
            }
        }
    }
    return 0;
}

typedef struct {
    float top, left, bottom, right;
} box;

static float area(box b) {
    return fmaxf(b.bottom - b.top, 0) * fmaxf(b.right - b.left, 0);
}

static bool overlap(box a, box b, float threshold) {
    float shared = area((box){fmaxf(a.top, b.top), fmaxf(a.left, b.left), fminf(a.bottom, b.bottom),
                              fminf(a.right, b.right)});
    return shared > threshold * (area(a) + area(b) - shared);
}

/* It searches afresh for each pick, so that it needs no memory of its own. */
int non_max_suppression(const kt_op_call *call) {
    const box *boxes = call->inputs[0].data;
    const float *scores = call->inputs[1].data, *threshold = call->inputs[2].data;
    int64_t count = call->inputs[1].shape[0];
    if (count > INT32_MAX) return 1;

    int32_t *picks = call->outputs[0].data, picked = 0;
    for (int64_t turn = 0; turn < call->attributes[0]; turn++) {
        int32_t best = -1;
        for (int32_t i = 0; i < count && picked == turn; i++) {
            bool wins = best < 0 ? !isnan(scores[i]) : scores[i] > scores[best];
            for (int32_t k = 0; wins && k < picked; k++)
                wins = picks[k] != i && !overlap(boxes[picks[k]], boxes[i], *threshold);
            if (wins) best = i;
        }
        picks[turn] = best;
        picked += best >= 0;
    }
    *(int32_t *)call->outputs[1].data = picked;
    return 0;
}
