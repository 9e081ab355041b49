#include "codegen/machine.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <string.h>

#include "codegen/builder.h"

struct machine {
    codegen cg;
    LLVMTargetMachineRef llvm;
    LLVMMemoryBufferRef output;
};

static void set_up_llvm(void) {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMInitializeNativeAsmParser();
}

/* Both of these return whether all went well, and dispose of what LLVM gave them. */
static bool report_message(bool failed, char *message, text *error) {
    if (failed) text_printf(error, "LLVM: %s", message ? message : "failed");
    LLVMDisposeMessage(message);
    return !failed;
}

static bool report(LLVMErrorRef failure, text *error) {
    if (!failure) return true;
    char *message = LLVMGetErrorMessage(failure);
    text_printf(error, "LLVM: %s", message);
    LLVMDisposeErrorMessage(message);
    return false;
}

machine *machine_open(arena *memory, const target *cpu, text *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_llvm);
    machine *m = NEW(memory, machine);

    char *triple = LLVMGetDefaultTargetTriple(), *message = NULL;
    LLVMTargetRef architecture;
    bool failed = LLVMGetTargetFromTriple(triple, &architecture, &message);
    if (report_message(failed, message, error)) {
        /* The baseline CPU: each function names its own. Code that is not PIC cannot link as PIE.
         */
        m->llvm = LLVMCreateTargetMachine(architecture, triple, "", "", LLVMCodeGenLevelLess,
                                          LLVMRelocPIC, LLVMCodeModelDefault);
        LLVMContextRef context = LLVMContextCreate();
        m->cg =
            (codegen){memory, cpu, context, LLVMModuleCreateWithNameInContext("keratin", context),
                      LLVMCreateBuilderInContext(context)};
        LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(m->llvm);
        LLVMSetModuleDataLayout(m->cg.module, layout);
        LLVMDisposeTargetData(layout);
        LLVMSetTarget(m->cg.module, triple);
    }
    LLVMDisposeMessage(triple);
    return failed ? NULL : m;
}

void machine_close(machine *m) {
    if (!m) return;
    if (m->output) LLVMDisposeMemoryBuffer(m->output);
    LLVMDisposeBuilder(m->cg.builder);
    LLVMDisposeModule(m->cg.module);
    LLVMContextDispose(m->cg.context);
    LLVMDisposeTargetMachine(m->llvm);
}

codegen *machine_codegen(machine *m) {
    return &m->cg;
}

bool machine_finish(machine *m, text *error) {
    char *message = NULL;
    bool failed = LLVMVerifyModule(m->cg.module, LLVMReturnStatusAction, &message);
    if (!report_message(failed, message, error)) return false;

    /* The emitters have vectorized and unrolled already; LLVM's optimizer would only cost time. */
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef failure = LLVMRunPasses(m->cg.module, "mem2reg,early-cse", m->llvm, options);
    LLVMDisposePassBuilderOptions(options);
    return report(failure, error);
}

bytes machine_emit(machine *m, machine_output output, text *error) {
    if (m->output) LLVMDisposeMemoryBuffer(m->output);
    m->output = NULL;
    char *message = NULL;
    bool failed = false;
    if (output == EMIT_LLVM) {
        message = LLVMPrintModuleToString(m->cg.module);
        m->output = LLVMCreateMemoryBufferWithMemoryRangeCopy(message, strlen(message), "");
    } else if (output == EMIT_OBJECT) {
        failed = LLVMTargetMachineEmitToMemoryBuffer(m->llvm, m->cg.module, LLVMObjectFile,
                                                     &message, &m->output);
    } else {
        /* Emitting changes a module, and the object has to come from this one. */
        LLVMModuleRef copy = LLVMCloneModule(m->cg.module);
        failed = LLVMTargetMachineEmitToMemoryBuffer(m->llvm, copy, LLVMAssemblyFile, &message,
                                                     &m->output);
        LLVMDisposeModule(copy);
    }
    if (!report_message(failed, message, error)) return (bytes){0};
    return (bytes){LLVMGetBufferStart(m->output), LLVMGetBufferSize(m->output)};
}

/* A loaded_code is an LLJIT of its own, so that freeing it leaves nothing behind. */
static LLVMOrcLLJITRef jit_of(loaded_code *code) {
    return (LLVMOrcLLJITRef)code;
}

static bool bind(LLVMOrcLLJITRef jit, const symbol_binding *binding, text *error) {
    LLVMOrcCSymbolMapPair pair = {LLVMOrcLLJITMangleAndIntern(jit, binding->name),
                                  {binding->address, {LLVMJITSymbolGenericFlagsExported, 0}}};
    LLVMOrcMaterializationUnitRef unit = LLVMOrcAbsoluteSymbols(&pair, 1);
    LLVMErrorRef failure = LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit), unit);
    if (failure) LLVMOrcDisposeMaterializationUnit(unit);
    return report(failure, error);
}

loaded_code *code_load(bytes object, const symbol_binding *bindings, size_t count, text *error) {
    LLVMOrcLLJITRef jit;
    if (!report(LLVMOrcCreateLLJIT(&jit, NULL), error)) return NULL;
    bool ok = true;
    for (size_t i = 0; i < count && ok; i++)
        ok = bind(jit, &bindings[i], error);
    if (ok) {
        LLVMMemoryBufferRef copy =
            LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data, object.size, "keratin");
        ok = report(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), copy), error);
    }
    if (!ok) code_free((loaded_code *)jit);
    return ok ? (loaded_code *)jit : NULL;
}

uintptr_t code_find(loaded_code *code, const char *name, text *error) {
    LLVMOrcExecutorAddress address = 0;
    return report(LLVMOrcLLJITLookup(jit_of(code), &address, name), error) ? address : 0;
}

void code_free(loaded_code *code) {
    LLVMErrorRef failure = code ? LLVMOrcDisposeLLJIT(jit_of(code)) : NULL;
    if (failure) LLVMConsumeError(failure);
}
