// Usage: heir COMMAND-LINE. Runs it under the pid of an ended process whose child still lives.
#include "gpu.h"

static PROCESS_INFORMATION start(char *line, int flags) {
    STARTUPINFOA startup = {sizeof startup};
    PROCESS_INFORMATION child;
    EXPECT(CreateProcessA(0, line, 0, 0, 1, flags, 0, 0, &startup, &child));
    return child;
}

static DWORD finish(PROCESS_INFORMATION child) {
    DWORD code;
    WaitForSingleObject(child.hProcess, INFINITE), GetExitCodeProcess(child.hProcess, &code);
    CloseHandle(child.hThread), CloseHandle(child.hProcess);
    return code;
}

static DWORD WINAPI end_at_once(void *unused) { return 0; }

// Threads and processes share their ids, and Wine hands the free ones out in turn.
static DWORD next_id(void) {
    DWORD id;
    HANDLE thread = CreateThread(0, 0, end_at_once, 0, 0, &id);
    WaitForSingleObject(thread, INFINITE), CloseHandle(thread);
    return id;
}

int main(int count, char **arguments) {
    if (!strcmp(arguments[1], "--parent")) return !start("heir.exe --orphan", CREATE_SUSPENDED).dwProcessId;
    // The orphan never runs, and ends with this job.
    HANDLE job = CreateJobObjectA(0, 0);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    EXPECT(SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits));
    PROCESS_INFORMATION parent = start("heir.exe --parent", CREATE_SUSPENDED);
    EXPECT(AssignProcessToJobObject(job, parent.hProcess));
    ResumeThread(parent.hThread);
    OK(finish(parent));

    DWORD before = 0, last = 0;
    for (int tries = 0; tries < 100000; tries++) {
        DWORD id = next_id();
        if (id == parent.dwProcessId) before = last;
        last = id;
        if (id != before) continue;
        PROCESS_INFORMATION heir = start(arguments[1], CREATE_SUSPENDED);
        if (heir.dwProcessId == parent.dwProcessId) return ResumeThread(heir.hThread), finish(heir);
        TerminateProcess(heir.hProcess, 0), finish(heir);
    }
    EXPECT(!"the pid came round");
}
