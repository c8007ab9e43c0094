// Usage: parent CHILD. Starts the child in three ways, and a grandchild through cmd.exe.
#include "gpu.h"
#include <process.h>

int main(int count, char **arguments) {
    for (int flags = 0; flags <= CREATE_SUSPENDED; flags += CREATE_SUSPENDED) {
        STARTUPINFOA startup = {sizeof startup};
        PROCESS_INFORMATION child;
        EXPECT(CreateProcessA(arguments[1], 0, 0, 0, 1, flags, 0, 0, &startup, &child));
        if (flags) EXPECT(WaitForSingleObject(child.hProcess, 200) == WAIT_TIMEOUT && ResumeThread(child.hThread) == 1);
        WaitForSingleObject(child.hProcess, INFINITE);
    }
    OK(_spawnl(_P_WAIT, arguments[1], arguments[1], NULL) || system(arguments[1]));
}
