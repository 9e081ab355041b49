#include "codegen/machine.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Object.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm-c/blake3.h>
#include <pthread.h>
#include <string.h>

#include "codegen/builder.h"

struct machine {
    codegen cg;
    const platform *system;
    LLVMTargetMachineRef llvm;
    LLVMMemoryBufferRef output;
    bool follows_rules, is_tidy;
};

/* How LLVM is run. machine_digest covers each of these. The emitters have vectorized and unrolled
 * already, so LLVM's optimizer would only cost time. */
static const char passes[] = "mem2reg,early-cse";
static const LLVMCodeGenOptLevel effort = LLVMCodeGenLevelLess;

static const LLVMCodeModel code_model = LLVMCodeModelDefault;

/* Code that is not PIC cannot link as PIE, which WebAssembly and microcontrollers do not have. */
static LLVMRelocMode relocation_for(const platform *system) {
    return system->format == FORMAT_WASM || platform_is_bare(system) ? LLVMRelocStatic
                                                                     : LLVMRelocPIC;
}

#define SET_UP(name)                                                     \
    (LLVMInitialize##name##TargetInfo(), LLVMInitialize##name##Target(), \
     LLVMInitialize##name##TargetMC(), LLVMInitialize##name##AsmPrinter())

static void set_up_llvm(void) {
    SET_UP(X86);
    SET_UP(AArch64);
    SET_UP(ARM);
    SET_UP(RISCV);
    SET_UP(WebAssembly);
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

static machine *new_machine(arena *memory, const platform *system, const target *cpu,
                            LLVMTargetRef backend) {
    machine *m = NEW(memory, machine);
    /* The baseline CPU: each function names its own. */
    bool has_one_cpu = platform_is_bare(system);
    const char *features = has_one_cpu ? cpu->llvm_features : system->llvm_features;
    m->llvm = LLVMCreateTargetMachine(backend, system->triple, has_one_cpu ? cpu->llvm_cpu : "",
                                      features ? features : "", effort, relocation_for(system),
                                      code_model);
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

machine *machine_open(arena *memory, const platform *system, const target *cpu, text *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_llvm);
    char *message = NULL;
    LLVMTargetRef backend;
    bool failed = LLVMGetTargetFromTriple(system->triple, &backend, &message);
    return report_message(failed, message, error) ? new_machine(memory, system, cpu, backend)
                                                  : NULL;
}

machine *machine_open_like(const machine *m) {
    return new_machine(m->cg.memory, m->system, m->cg.target, LLVMGetTargetMachineTarget(m->llvm));
}

void machine_close(machine *m) {
    if (!m || !m->llvm) return;
    if (m->output) LLVMDisposeMemoryBuffer(m->output);
    LLVMDisposeBuilder(m->cg.builder);
    LLVMDisposeModule(m->cg.module);
    LLVMContextDispose(m->cg.context);
    LLVMDisposeTargetMachine(m->llvm);
    *m = (machine){0};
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

/* So that the linker drops a function that is not called, with the part of the runtime behind it.
 */
static void give_own_section(codegen *cg, cg_value function) {
    size_t length;
    LLVMSetSection(function,
                   text_format(cg->memory, ".text.%s", LLVMGetValueName2(function, &length)));
}

/* RISC-V passes an int with its sign extended to 64 bits, and C code relies on that. */
static void extend_ints(codegen *cg, cg_value function) {
    unsigned kind = LLVMGetEnumAttributeKindForName("signext", strlen("signext"));
    LLVMAttributeRef signext = LLVMCreateEnumAttribute(cg->context, kind, 0);
    if (LLVMGetReturnType(LLVMGlobalGetValueType(function)) == cg_int_type(cg, 32))
        LLVMAddAttributeAtIndex(function, LLVMAttributeReturnIndex, signext);
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        if (LLVMTypeOf(LLVMGetParam(function, i)) == cg_int_type(cg, 32))
            LLVMAddAttributeAtIndex(function, 1 + i, signext);
}

/* MinGW links its own sin and cos, whose x87 instructions know only 66 bits of pi. Code calls them
 * just for huge arguments, which need more. Marked as imports, they are the C runtime DLL's. */
static void import_sinusoids(codegen *cg) {
    static const char *const names[] = {"sin", "cos"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        cg_value function = LLVMGetNamedFunction(cg->module, names[i]);
        if (function) LLVMSetDLLStorageClass(function, LLVMDLLImportStorageClass);
    }
}

/* One ELF object without the note for Intel's CET or Arm's BTI turns that protection off for the
 * whole program. The note promises a landing pad wherever an indirect branch may go, which older
 * CPUs take as a no-op. */
static void follow_platform_rules(machine *m) {
    if (m->follows_rules) return;
    m->follows_rules = true;
    if (m->system->format == FORMAT_COFF && !m->system->is_msvc) import_sinusoids(&m->cg);
    bool is_elf = m->system->format == FORMAT_ELF;
    const char *backend = LLVMGetTargetName(LLVMGetTargetMachineTarget(m->llvm));
    bool has_bti = is_elf && strcmp(backend, "aarch64") == 0;
    if (has_bti) set_module_flag(&m->cg, "branch-target-enforcement");
    if (is_elf && strcmp(backend, "x86-64") == 0) {
        set_module_flag(&m->cg, "cf-protection-branch");
        set_module_flag(&m->cg, "cf-protection-return");
    }
    for (cg_value f = LLVMGetFirstFunction(m->cg.module); f; f = LLVMGetNextFunction(f)) {
        if (m->system->architecture == ARCHITECTURE_RISCV64 && !LLVMGetIntrinsicID(f))
            extend_ints(&m->cg, f);
        if (LLVMIsDeclaration(f)) continue;
        if (platform_is_bare(m->system))
            give_own_section(&m->cg, f);
        else
            make_frames_walkable(m, f);
        if (m->system->llvm_features) /* for whoever compiles the text of the module */
            LLVMAddTargetDependentFunctionAttr(f, "target-features", m->system->llvm_features);
        if (has_bti) LLVMAddTargetDependentFunctionAttr(f, "branch-target-enforcement", "");
    }
}

unsigned llvm_major_version(void) {
    unsigned major;
    LLVMGetVersion(&major, NULL, NULL);
    return major;
}

digest digest_of(const bytes *pieces, size_t count) {
    llvm_blake3_hasher hasher;
    llvm_blake3_hasher_init(&hasher);
    for (size_t i = 0; i < count; i++)
        llvm_blake3_hasher_update(&hasher, pieces[i].data, pieces[i].size);
    digest result;
    llvm_blake3_hasher_finalize(&hasher, result.bytes, sizeof result.bytes);
    return result;
}

/* The bitcode names the platform, and the CPU of each function. */
digest machine_digest(machine *m) {
    follow_platform_rules(m);
    unsigned version[3];
    LLVMGetVersion(&version[0], &version[1], &version[2]);
    const unsigned settings[] = {effort, relocation_for(m->system), code_model};
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(m->cg.module);
    const bytes pieces[] = {{(const char *)version, sizeof version},
                            {(const char *)settings, sizeof settings},
                            {passes, sizeof passes},
                            {LLVMGetBufferStart(bitcode), LLVMGetBufferSize(bitcode)}};
    digest result = digest_of(pieces, COUNT_OF(pieces));
    LLVMDisposeMemoryBuffer(bitcode);
    return result;
}

static bool verify_and_tidy(machine *m, text *error) {
    if (m->is_tidy) return true;
    follow_platform_rules(m);
    char *message = NULL;
    bool failed = LLVMVerifyModule(m->cg.module, LLVMReturnStatusAction, &message);
    if (!report_message(failed, message, error)) return false;

    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef failure = LLVMRunPasses(m->cg.module, passes, m->llvm, options);
    LLVMDisposePassBuilderOptions(options);
    m->is_tidy = llvm_succeeded(failure, error);
    return m->is_tidy;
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

/* LLVM's AArch64 text does not name the extensions that its functions use, as assemblers demand. */
static bytes with_extensions_named(machine *m, bytes assembly) {
    static const char directive[] = "\t.arch armv8.2-a+dotprod+i8mm\n";
    if (m->system->architecture != ARCHITECTURE_AARCH64) return assembly;
    size_t length = sizeof directive - 1;
    char *whole = NEW_ARRAY(m->cg.memory, char, length + assembly.size);
    memcpy(whole, directive, length);
    memcpy(whole + length, assembly.data, assembly.size);
    return (bytes){whole, length + assembly.size};
}

bytes machine_emit(machine *m, machine_output output, text *error) {
    if (!verify_and_tidy(m, error)) return (bytes){0};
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
    return output == EMIT_ASSEMBLY ? with_extensions_named(m, without_build_attributes(result))
                                   : result;
}

bool machine_write_object(machine *m, const char *path, text *error) {
    if (!verify_and_tidy(m, error)) return false;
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
