/* Keeping one copy of a weight.
 *
 * Compiled code reads a weight in a layout of its own, while the store's calls promise row-major
 * data. So an array can hold its value in other forms too: packed, or still in the object that
 * brought it. While a form has the value and nobody has asked for the row-major data, that memory
 * stays untouched or goes back to the system. Whoever asks later has it filled in again. */
#include "runtime/array.h"

#include <stdlib.h>
#include <string.h>

/* The instances that read the array in one layout share one of these. */
typedef struct weight_form {
    struct weight_form *next;
    size_t users;
    uint64_t version; /* of the array, when `data` last held its value */
    const void *data; /* an object's initial value, until that is out of date; then `room` */
    void *room;       /* NULL for the row-major layout, whose room is the array's own */
    kt_rt_layout layout;
} weight_form;

static bool form_is_in_object(const weight_form *form) {
    return form->data && form->data != form->room;
}

/* The array's lock is held in these three. */

static void weight_restore(kt_array *array) {
    for (const weight_form *form = array->forms; array->is_absent; form = form->next) {
        if (form->version != array->version) continue;
        if (form->room)
            kt_rt_unpack(&form->layout, array->buffer.dtype, form->data, array->buffer.data);
        else
            memcpy(array->buffer.data, form->data, kt_buffer_bytes(&array->buffer));
        array->is_absent = false;
    }
}

static void weight_pack(kt_array *array, weight_form *form) {
    if (form->version == array->version) return;
    weight_restore(array);
    kt_rt_pack(&form->layout, array->buffer.dtype, form->room, array->buffer.data);
    form->data = form->room;
    form->version = array->version;
}

/* Gives up the row-major memory, if a packed form can stand in for it. */
static void weight_evict(kt_array *array) {
    weight_form *form = array->forms;
    while (form && !form->room)
        form = form->next;
    if (!form || array->is_absent || array->is_pinned || array->borrowers ||
        array->access == ARRAY_READ_ONLY)
        return;
    weight_pack(array, form);
    kt_rt_os_drop_pages(array->buffer.data, kt_buffer_bytes(&array->buffer));
    array->is_absent = array->access != ARRAY_AS_IN_FILE; /* those pages come back when read */
}

/* The row-major data */

void *kt_rt_array_borrow(kt_array *array, bool to_write) {
    if (to_write && array->access == ARRAY_READ_ONLY) return NULL;
    kt_rt_lock(&array->locked);
    if (to_write) array->access = ARRAY_WRITABLE;
    weight_restore(array);
    array->borrowers++;
    kt_rt_unlock(&array->locked);
    return array->buffer.data;
}

void kt_rt_array_return(kt_array *array, bool has_written) {
    kt_rt_lock(&array->locked);
    if (has_written) kt_rt_array_touch(array);
    array->borrowers--;
    weight_evict(array);
    kt_rt_unlock(&array->locked);
}

void *kt_rt_array_pin(kt_array *array, bool to_write) {
    void *data = kt_rt_array_borrow(array, to_write);
    kt_rt_lock(&array->locked);
    array->is_pinned = true;
    array->borrowers--;
    kt_rt_unlock(&array->locked);
    return data;
}

const kt_buffer *kt_array_buffer(const kt_array *array) {
    if (array) kt_rt_array_pin((kt_array *)array, false);
    return kt_rt_array_type(array);
}

/* Forms */

/* One object's data is not for another's instances, since the first may be unloaded. */
static weight_form **form_link(kt_array *array, const kt_rt_variable *variable) {
    weight_form **link = &array->forms;
    while (*link && (memcmp(&(*link)->layout, variable->layout, sizeof(kt_rt_layout)) != 0 ||
                     (form_is_in_object(*link) && (*link)->data != variable->initial)))
        link = &(*link)->next;
    return link;
}

static weight_form *form_new(const kt_rt_variable *variable) {
    size_t bytes = (size_t)variable->layout->elements * kt_dtype_size((kt_dtype)variable->dtype);
    weight_form *form = calloc(1, sizeof *form + KT_RT_ALIGNMENT + bytes);
    if (!form) return NULL;
    form->layout = *variable->layout;
    if (bytes) form->room = (char *)(form + 1) + kt_rt_padding((uintptr_t)(form + 1));
    return form;
}

KT_RT_COLD kt_array *kt_rt_weight_new(const kt_rt_variable *variable) {
    bool stays_in_object = variable->layout && variable->initial;
    kt_array *array = kt_array_new((kt_dtype)variable->dtype, (int32_t)variable->rank,
                                   variable->shape, stays_in_object ? NULL : variable->initial);
    if (!array || !stays_in_object) return array;
    if (!(array->forms = form_new(variable))) {
        kt_array_release(array);
        return NULL;
    }
    array->forms->data = variable->initial;
    array->forms->version = array->version;
    array->is_absent = true;
    /* The allocator may have handed out memory that was in use before. */
    size_t bytes = kt_buffer_bytes(&array->buffer);
    kt_rt_os_drop_pages(array->buffer.data, bytes);
    if (array->forms->room) kt_rt_os_drop_pages(array->forms->room, bytes);
    return array;
}

KT_RT_COLD weight_form *kt_rt_weight_open(kt_array *array, const kt_rt_variable *variable) {
    kt_rt_lock(&array->locked);
    weight_form **link = form_link(array, variable);
    if (!*link) *link = form_new(variable);
    weight_form *form = *link;
    if (form) form->users++;
    kt_rt_unlock(&array->locked);
    return form;
}

const void *kt_rt_weight_data(kt_array *array, weight_form *form) {
    kt_rt_lock(&array->locked);
    if (form->room) weight_pack(array, form);
    const void *data = form->data;
    if (form->version != array->version) {
        weight_restore(array);
        array->is_pinned = true;
        data = array->buffer.data;
    }
    weight_evict(array);
    kt_rt_unlock(&array->locked);
    return data;
}

KT_RT_COLD void kt_rt_weight_close(kt_array *array, weight_form *form, bool is_last_reader) {
    kt_rt_lock(&array->locked);
    if (!--form->users) {
        if (!is_last_reader) weight_restore(array);
        weight_form **link = &array->forms;
        while (*link != form)
            link = &(*link)->next;
        *link = form->next;
        free(form);
    }
    kt_rt_unlock(&array->locked);
}

void kt_rt_weight_succeed(kt_array *array, kt_array *old) {
    array->version = old->version + 1;
    array->forms = old->forms;
    old->forms = NULL;
}
