#include "codegen/loader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Object.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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
    return llvm_succeeded(failure, error);
}

bool code_add(loaded_code *code, bytes object, text *error) {
    LLVMOrcLLJITRef jit = jit_of(code);
    LLVMMemoryBufferRef copy =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data, object.size, "keratin");
    return llvm_succeeded(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), copy),
                          error);
}

loaded_code *code_load(bytes object, const symbol_binding *bindings, size_t count, text *error) {
    LLVMOrcLLJITRef jit;
    if (!llvm_succeeded(LLVMOrcCreateLLJIT(&jit, NULL), error)) return NULL;
    bool ok = true;
    for (size_t i = 0; i < count && ok; i++)
        ok = bind(jit, &bindings[i], error);
    ok = ok && code_add((loaded_code *)jit, object, error);
    if (!ok) code_free((loaded_code *)jit);
    return ok ? (loaded_code *)jit : NULL;
}

uintptr_t code_find(loaded_code *code, const char *name, text *error) {
    LLVMOrcExecutorAddress address = 0;
    return llvm_succeeded(LLVMOrcLLJITLookup(jit_of(code), &address, name), error) ? address : 0;
}

void code_free(loaded_code *code) {
    LLVMErrorRef failure = code ? LLVMOrcDisposeLLJIT(jit_of(code)) : NULL;
    if (failure) LLVMConsumeError(failure);
}

/* All the code is in one section, so every function has moved as far as the anchor has. */
static void write_perf_map(int file, LLVMBinaryRef binary, const char *anchor, uintptr_t address) {
    LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(binary);
    LLVMSectionIteratorRef text_section = LLVMObjectFileCopySectionIterator(binary);
    while (strcmp(LLVMGetSymbolName(symbol), anchor) != 0)
        LLVMMoveToNextSymbol(symbol);
    uint64_t base = address - LLVMGetSymbolAddress(symbol);
    LLVMMoveToContainingSection(text_section, symbol);
    LLVMDisposeSymbolIterator(symbol);

    symbol = LLVMObjectFileCopySymbolIterator(binary);
    for (; !LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol); LLVMMoveToNextSymbol(symbol))
        if (LLVMGetSymbolSize(symbol) && LLVMGetSectionContainsSymbol(text_section, symbol))
            dprintf(file, "%" PRIx64 " %" PRIx64 " %s\n", base + LLVMGetSymbolAddress(symbol),
                    LLVMGetSymbolSize(symbol), LLVMGetSymbolName(symbol));
    LLVMDisposeSymbolIterator(symbol);
    LLVMDisposeSectionIterator(text_section);
}

void code_tell_perf(loaded_code *code, bytes object, const char *anchor) {
    uintptr_t address = code_find(code, anchor, SHORT_TEXT(8));
    char path[48], *message = NULL;
    snprintf(path, sizeof path, "/tmp/perf-%ld.map", (long)getpid());
    int file =
        address ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600) : -1;
    if (file < 0) return;
    LLVMMemoryBufferRef view =
        LLVMCreateMemoryBufferWithMemoryRange(object.data, object.size, "keratin", false);
    LLVMBinaryRef binary = LLVMCreateBinary(view, NULL, &message);
    if (binary) {
        write_perf_map(file, binary, anchor, address);
        LLVMDisposeBinary(binary);
    }
    LLVMDisposeMessage(message);
    LLVMDisposeMemoryBuffer(view);
    close(file);
}
