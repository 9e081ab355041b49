/* What an object asks of a microcontroller: its memory, and what the bare runtime does not have. */
#include "codegen/footprint.h"
#include "driver/object.h"

/* Bounds on what the runtime and the maths library add. */
enum { LIBRARY_FLASH = 16 << 10, LIBRARY_STACK = 1 << 10 };

static const char *missing_service(const block *steps) {
    FOR_EACH (each, *steps) {
        const step *s = *each;
        if (s->kind == STEP_PRINT) return "print_tensor, since it has no console";
        if (s->kind == STEP_CALL && s->node->op == OP_collective)
            return "collectives such as allreduce, since it has no other ranks";
        for (size_t i = 0; i < COUNT_OF(s->blocks); i++) {
            const char *missing = missing_service(&s->blocks[i]);
            if (missing) return missing;
        }
    }
    return NULL;
}

bool describe_firmware(emission *e, text *error) {
    const module_plan *plan = &e->c.plan;
    FOR_EACH (p, plan->programs) {
        const char *missing = missing_service(&(*p)->body);
        if (!missing) continue;
        text_printf(error, "function '%s': %s cannot run %s", (*p)->function.name,
                    e->c.system->name, missing);
        return false;
    }
    footprint own = measure_footprint(e->c.machine, error);
    /* An instance holds the variables. Its tables are smaller than those of other targets. */
    e->report.instance_bytes +=
        e->report.variable_bytes + plan->variables.count * KT_RT_BARE_ALIGNMENT;
    e->report.flash_bytes = own.code_bytes + (size_t)plan->data_bytes + LIBRARY_FLASH;
    e->report.stack_bytes = own.stack_bytes + LIBRARY_STACK;
    return !error->length;
}
