#include "codegen/machine.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Object.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <string.h>

#include "codegen/builder.h"

struct machine {
    codegen cg;
    const platform *system;
    LLVMTargetMachineRef llvm;
    LLVMMemoryBufferRef output;
};

#define SET_UP(name)                                                     \
    (LLVMInitialize##name##TargetInfo(), LLVMInitialize##name##Target(), \
     LLVMInitialize##name##TargetMC(), LLVMInitialize##name##AsmPrinter())

static void set_up_llvm(void) {
    SET_UP(X86);
    SET_UP(AArch64);
}

/* Both of these return whether all went well, and dispose of what LLVM gave them. */
static bool report_message(bool failed, char *message, text *error) {
    if (failed) text_printf(error, "LLVM: %s", message ? message : "failed");
    LLVMDisposeMessage(message);
    return !failed;
}

bool llvm_succeeded(LLVMErrorRef failure, text *error) {
    if (!failure) return true;
    char *message = LLVMGetErrorMessage(failure);
    text_printf(error, "LLVM: %s", message);
    LLVMDisposeErrorMessage(message);
    return false;
}

machine *machine_open(arena *memory, const platform *system, const target *cpu, text *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_llvm);
    machine *m = NEW(memory, machine);

    char *message = NULL;
    LLVMTargetRef backend;
    bool failed = LLVMGetTargetFromTriple(system->triple, &backend, &message);
    if (!report_message(failed, message, error)) return NULL;

    /* The baseline CPU: each function names its own. Code that is not PIC cannot link as PIE. */
    m->llvm = LLVMCreateTargetMachine(backend, system->triple, "", "", LLVMCodeGenLevelLess,
                                      LLVMRelocPIC, LLVMCodeModelDefault);
    m->system = system;
    LLVMContextRef context = LLVMContextCreate();
    m->cg = (codegen){memory, cpu, context, LLVMModuleCreateWithNameInContext("keratin", context),
                      LLVMCreateBuilderInContext(context)};
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(m->llvm);
    LLVMSetModuleDataLayout(m->cg.module, layout);
    LLVMDisposeTargetData(layout);
    LLVMSetTarget(m->cg.module, system->triple);
    return m;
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

static void set_module_flag(codegen *cg, const char *name) {
    LLVMAddModuleFlag(cg->module, LLVMModuleFlagBehaviorOverride, name, strlen(name),
                      LLVMValueAsMetadata(cg_i32(cg, 1)));
}

/* Debuggers, profilers and crash handlers walk a stack by unwind tables, or on macOS by frame
 * records. */
static void make_frames_walkable(machine *m, cg_value function) {
    enum { ASYNCHRONOUS = 2 };
    unsigned uwtable = LLVMGetEnumAttributeKindForName("uwtable", strlen("uwtable"));
    if (m->system->format == FORMAT_MACH_O)
        LLVMAddTargetDependentFunctionAttr(function, "frame-pointer", "non-leaf");
    else
        LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                LLVMCreateEnumAttribute(m->cg.context, uwtable, ASYNCHRONOUS));
}

/* One ELF object without the note for Intel's CET or Arm's BTI turns that protection off for the
 * whole program. The note promises a landing pad wherever an indirect branch may go, which older
 * CPUs take as a no-op. */
static void follow_platform_rules(machine *m) {
    bool is_elf = m->system->format == FORMAT_ELF;
    const char *backend = LLVMGetTargetName(LLVMGetTargetMachineTarget(m->llvm));
    bool has_bti = is_elf && strcmp(backend, "aarch64") == 0;
    if (has_bti) set_module_flag(&m->cg, "branch-target-enforcement");
    if (is_elf && strcmp(backend, "x86-64") == 0) {
        set_module_flag(&m->cg, "cf-protection-branch");
        set_module_flag(&m->cg, "cf-protection-return");
    }
    for (cg_value f = LLVMGetFirstFunction(m->cg.module); f; f = LLVMGetNextFunction(f)) {
        if (LLVMIsDeclaration(f)) continue;
        make_frames_walkable(m, f);
        if (has_bti) LLVMAddTargetDependentFunctionAttr(f, "branch-target-enforcement", "");
    }
}

bool machine_finish(machine *m, text *error) {
    follow_platform_rules(m);
    char *message = NULL;
    bool failed = LLVMVerifyModule(m->cg.module, LLVMReturnStatusAction, &message);
    if (!report_message(failed, message, error)) return false;

    /* The emitters have vectorized and unrolled already; LLVM's optimizer would only cost time. */
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef failure = LLVMRunPasses(m->cg.module, "mem2reg,early-cse", m->llvm, options);
    LLVMDisposePassBuilderOptions(options);
    return llvm_succeeded(failure, error);
}

/* LLVM 22 starts AArch64 text with build attributes, which Debian 12's assembler refuses. They only
 * repeat the note for BTI. */
static bytes without_build_attributes(bytes assembly) {
    static const char directive[] = "\t.aeabi_";
    while (assembly.size >= sizeof directive &&
           memcmp(assembly.data, directive, strlen(directive)) == 0) {
        const char *next = (const char *)memchr(assembly.data, '\n', assembly.size) + 1;
        assembly = (bytes){next, assembly.size - (size_t)(next - assembly.data)};
    }
    return assembly;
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
    bytes result = {LLVMGetBufferStart(m->output), LLVMGetBufferSize(m->output)};
    return output == EMIT_ASSEMBLY ? without_build_attributes(result) : result;
}

bool machine_write_object(machine *m, const char *path, text *error) {
    char *message = NULL;
    bool failed =
        LLVMTargetMachineEmitToFile(m->llvm, m->cg.module, path, LLVMObjectFile, &message);
    if (failed) text_printf(error, "cannot write '%s': %s", path, message);
    LLVMDisposeMessage(message);
    return !failed;
}

static const char *find_contents(LLVMBinaryRef binary, const char *name) {
    const char *contents = NULL;
    bool has_prefix = LLVMBinaryGetType(binary) == LLVMBinaryTypeMachO64L;
    LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(binary);
    LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(binary);
    for (; !LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol); LLVMMoveToNextSymbol(symbol)) {
        const char *found = LLVMGetSymbolName(symbol);
        if (!*found || strcmp(found + has_prefix, name) != 0) continue;
        LLVMMoveToContainingSection(section, symbol);
        contents = LLVMGetSectionContents(section) +
                   (LLVMGetSymbolAddress(symbol) - LLVMGetSectionAddress(section));
    }
    LLVMDisposeSectionIterator(section);
    LLVMDisposeSymbolIterator(symbol);
    return contents;
}

int64_t object_file_offset(const char *path, const char *symbol, text *error) {
    LLVMMemoryBufferRef file;
    char *message = NULL;
    bool failed = LLVMCreateMemoryBufferWithContentsOfFile(path, &file, &message);
    if (!report_message(failed, message, error)) return -1;
    LLVMBinaryRef binary = LLVMCreateBinary(file, NULL, &message);
    const char *contents = binary ? find_contents(binary, symbol) : NULL;
    int64_t offset = contents ? contents - LLVMGetBufferStart(file) : -1;
    report_message(!contents, message, error);
    if (binary) LLVMDisposeBinary(binary);
    LLVMDisposeMemoryBuffer(file);
    return offset;
}
