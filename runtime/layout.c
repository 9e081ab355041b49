/* Converting a weight between row-major order and the layout that compiled code reads it in. */
#include "runtime/internal.h"

#include <string.h>

/* Copies `count` elements that lie side by side in `plain`, and `pitch` bytes apart in `packed`. */
static void layout_copy_run(char *packed, size_t pitch, char *plain, int64_t count, size_t width,
                            bool unpacks) {
    if (pitch == width) width *= (size_t)count, count = 1;
    for (; count--; packed += pitch, plain += width) {
        char *to = unpacks ? plain : packed, *from = unpacks ? packed : plain;
        if (width == sizeof(float)) /* a constant size makes the usual case one move */
            memcpy(to, from, sizeof(float));
        else
            memcpy(to, from, width);
    }
}

/* Handles the axes from `axis` on, and returns the end of what it has walked in `plain`. */
static char *layout_walk(const kt_rt_layout *layout, int64_t axis, char *packed, char *plain,
                         size_t width, bool unpacks) {
    int64_t size = layout->sizes[axis];
    size_t pitch = (size_t)layout->strides[axis] * width;
    size_t step = (size_t)layout->column_step * width;
    if (axis + 1 < layout->rank) {
        for (int64_t i = 0; i < size; i++) {
            bool in_panels = axis == layout->column_axis;
            size_t at = in_panels ? i / KT_RT_PANEL * pitch + i % KT_RT_PANEL * step : i * pitch;
            plain = layout_walk(layout, axis + 1, packed + at, plain, width, unpacks);
        }
        return plain;
    }
    if (axis != layout->column_axis) {
        layout_copy_run(packed, pitch, plain, size, width, unpacks);
    } else {
        for (int64_t i = 0; i < size; i += KT_RT_PANEL, packed += pitch)
            layout_copy_run(packed, step, plain + i * width,
                            size - i < KT_RT_PANEL ? size - i : KT_RT_PANEL, width, unpacks);
    }
    return plain + size * width;
}

void kt_rt_pack(const kt_rt_layout *layout, kt_dtype dtype, void *packed, const void *plain) {
    layout_walk(layout, 0, packed, (char *)plain, kt_dtype_size(dtype), false);
}

void kt_rt_unpack(const kt_rt_layout *layout, kt_dtype dtype, const void *packed, void *plain) {
    layout_walk(layout, 0, (char *)packed, plain, kt_dtype_size(dtype), true);
}
