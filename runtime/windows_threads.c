/* What a pool needs from the operating system, on Windows. */
#include "runtime/threads.h"

#ifdef KT_RT_WINDOWS

#include <windows.h>

/* Those of the process's processor group, which its threads start in. */
int32_t kt_rt_usable_cores(void) {
    DWORD_PTR allowed = 0, all;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    int32_t cores = 0;
    for (; allowed; allowed &= allowed - 1)
        cores++;
    if (cores) return cores;
    SYSTEM_INFO machine; /* the process spans several groups */
    GetSystemInfo(&machine);
    return (int32_t)machine.dwNumberOfProcessors;
}

#ifdef KT_RT_HAS_POOL

/* A thread starts with the mask of its process, not of its creator. */
void kt_rt_unbind_worker(void) {
}

/* No thread can end while a DLL is being unloaded, so a library cannot wait for its workers there.
 * Each worker therefore keeps its library loaded, and a join waits only for its work to be over. */
static DWORD WINAPI run_thread(void *given) {
    const kt_rt_thread *thread = given;
    HMODULE library = thread->library;
    thread->run(thread->argument);
    SetEvent(thread->has_returned);
    FreeLibraryAndExitThread(library, 0);
}

bool kt_rt_thread_start(kt_rt_thread *thread, void *(*run)(void *), void *argument) {
    static const wchar_t in_this_library[1] = {0};
    HMODULE library;
    if (!GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, in_this_library, &library))
        return false;
    *thread = (kt_rt_thread){.run = run,
                             .argument = argument,
                             .library = library,
                             .has_returned = CreateEventW(NULL, TRUE, FALSE, NULL)};
    if (thread->has_returned) thread->handle = CreateThread(NULL, 0, run_thread, thread, 0, NULL);
    if (thread->handle) return true;
    if (thread->has_returned) CloseHandle(thread->has_returned);
    FreeLibrary(library);
    return false;
}

/* A process that is exiting has killed the thread, which then never returns. */
void kt_rt_thread_join(kt_rt_thread thread) {
    HANDLE either[] = {thread.has_returned, thread.handle};
    WaitForMultipleObjects(2, either, FALSE, INFINITE);
    CloseHandle(thread.has_returned);
    CloseHandle(thread.handle);
}

_Static_assert(sizeof(SRWLOCK) == sizeof(void *) && sizeof(CONDITION_VARIABLE) == sizeof(void *),
               "kt_rt_event has one pointer for each");

void kt_rt_event_init(kt_rt_event *event) {
    InitializeSRWLock((SRWLOCK *)&event->lock);
    InitializeConditionVariable((CONDITION_VARIABLE *)&event->changed);
    event->is_set = false;
}

void kt_rt_event_destroy(kt_rt_event *event) {
    (void)event;
}

void kt_rt_event_set(kt_rt_event *event) {
    AcquireSRWLockExclusive((SRWLOCK *)&event->lock);
    event->is_set = true;
    ReleaseSRWLockExclusive((SRWLOCK *)&event->lock);
    WakeConditionVariable((CONDITION_VARIABLE *)&event->changed);
}

void kt_rt_event_wait(kt_rt_event *event) {
    SRWLOCK *lock = (SRWLOCK *)&event->lock;
    AcquireSRWLockExclusive(lock);
    while (!event->is_set)
        SleepConditionVariableSRW((CONDITION_VARIABLE *)&event->changed, lock, INFINITE, 0);
    event->is_set = false;
    ReleaseSRWLockExclusive(lock);
}

static SRWLOCK pools_lock = SRWLOCK_INIT;

void kt_rt_pools_lock(void) {
    AcquireSRWLockExclusive(&pools_lock);
}

void kt_rt_pools_unlock(void) {
    ReleaseSRWLockExclusive(&pools_lock);
}

int64_t kt_rt_microseconds(void) {
    LARGE_INTEGER now, frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    int64_t ticks = now.QuadPart, in_second = frequency.QuadPart;
    return ticks / in_second * 1000000 + ticks % in_second * 1000000 / in_second;
}

#endif
#endif
