#include "codegen/footprint.h"

#include <llvm-c/Object.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/builder.h"
#include "support/map.h"

typedef struct {
    size_t frame_bytes;
    size_t deepest_bytes; /* with its callees' frames; 0 until it is known */
} stack_use;

typedef struct {
    arena *memory;
    map functions; /* a stack_use for each name */
} stack_survey;

static stack_use *use_of(const stack_survey *s, cg_value function) {
    size_t length;
    const char *name = LLVMGetValueName2(function, &length);
    return map_get(&s->functions, name, length);
}

/* LLVM's C API tells the size of a frame only in this warning:
 * "stack frame size (48) exceeds limit (0) in function 'NAME'". */
static void hear_frame_size(LLVMDiagnosticInfoRef info, void *survey) {
    static const char before_size[] = "stack frame size (";
    char *message = LLVMGetDiagInfoDescription(info);
    const char *size = strstr(message, before_size), *name = strchr(message, '\'');
    const stack_survey *s = survey;
    stack_use *use = size && name ? map_get(&s->functions, name + 1, strcspn(name + 1, "'")) : NULL;
    if (use) use->frame_bytes = strtoul(size + strlen(before_size), NULL, 10);
    LLVMDisposeMessage(message);
}

/* A function that is an operand is called, directly or as a task. None calls itself. */
static size_t deepest_from(const stack_survey *s, cg_value function) {
    stack_use *use = use_of(s, function);
    if (!use || use->deepest_bytes) return use ? use->deepest_bytes : 0;
    size_t below = 0;
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b)) {
        for (cg_value i = LLVMGetFirstInstruction(b); i; i = LLVMGetNextInstruction(i)) {
            for (int n = LLVMIsACallInst(i) ? LLVMGetNumOperands(i) : 0; n--;) {
                cg_value callee = LLVMIsAFunction(LLVMGetOperand(i, n));
                size_t depth = callee ? deepest_from(s, callee) : 0;
                below = MAX(below, depth);
            }
        }
    }
    return use->deepest_bytes = use->frame_bytes + below;
}

static size_t loaded_bytes(bytes object) {
    LLVMMemoryBufferRef file =
        LLVMCreateMemoryBufferWithMemoryRange(object.data, object.size, "", false);
    char *message = NULL;
    LLVMBinaryRef binary = LLVMCreateBinary(file, NULL, &message);
    LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(binary);
    size_t total = 0;
    for (; !LLVMObjectFileIsSectionIteratorAtEnd(binary, section); LLVMMoveToNextSection(section)) {
        const char *name = LLVMGetSectionName(section);
        if (name && (!strncmp(name, ".text", 5) || !strncmp(name, ".rodata", 7)))
            total += LLVMGetSectionSize(section);
    }
    LLVMDisposeSectionIterator(section);
    LLVMDisposeBinary(binary);
    LLVMDisposeMemoryBuffer(file);
    return total;
}

footprint measure_footprint(machine *m, text *error) {
    codegen *cg = machine_codegen(m);
    stack_survey survey = {cg->memory};
    LLVMModuleRef own = cg->module;
    for (cg_value f = LLVMGetFirstFunction(own); f; f = LLVMGetNextFunction(f)) {
        size_t length;
        const char *name = LLVMGetValueName2(f, &length);
        if (!LLVMIsDeclaration(f))
            map_put(cg->memory, &survey.functions, name, length, NEW(cg->memory, stack_use));
    }
    if (!machine_emit(m, EMIT_LLVM, error).data) return (footprint){0}; /* which tidies it */

    cg->module = LLVMCloneModule(own);
    for (cg_value f = LLVMGetFirstFunction(cg->module); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f)) LLVMAddTargetDependentFunctionAttr(f, "warn-stack-size", "0");
    LLVMContextSetDiagnosticHandler(cg->context, hear_frame_size, &survey);
    bytes object = machine_emit(m, EMIT_OBJECT, error);
    LLVMContextSetDiagnosticHandler(cg->context, NULL, NULL);
    LLVMDisposeModule(cg->module);
    cg->module = own;

    footprint result = {object.data ? loaded_bytes(object) : 0};
    for (cg_value f = LLVMGetFirstFunction(own); f; f = LLVMGetNextFunction(f))
        result.stack_bytes = MAX(result.stack_bytes, deepest_from(&survey, f));
    return result;
}
