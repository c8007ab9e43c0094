// Usage: writes HOW. Writes 100 lines of 100 bytes in that way, and checks what it can see of itself.
#include "gpu.h"
#include <iostream>
#include <string>

int main(int count, char **arguments) {
    std::string how = arguments[1], line(100, 'x');
    std::wstring wide(100, L'x');
    HANDLE out = GetStdHandle(STD_OUTPUT_HANDLE);
    auto ucrt_write = (int (*)(int, const void *, unsigned))dlsym(LoadLibraryA("ucrtbase.dll"), "_write");
    auto looked_up = (decltype(&WriteFile))dlsym(GetModuleHandleA("kernel32.dll"), "WriteFile");
    DWORD written, mode;
    start_gpu();
    TIMES(100) {
        SetLastError(1234);
        OK(cuDeviceGetCount(&count));
        EXPECT(GetLastError() == 1234);
        OK(launch(nothing, 0) || cuCtxSynchronize());
        SetLastError(1234);
        if (how == "printf") printf("%s", line.c_str()), fflush(stdout);
        if (how == "cout") std::cout << line << std::flush;
        if (how == "ucrt") EXPECT(ucrt_write(1, line.data(), 100) == 100);
        if (how == "looked-up") EXPECT(looked_up(out, line.data(), 100, &written, 0));
        if (how == "WriteFile") EXPECT(WriteFile(out, line.data(), 100, &written, 0) && GetLastError() == 1234);
        if (how == "WriteConsoleA") EXPECT(WriteConsoleA(out, line.data(), 100, &written, 0) && written == 100);
        if (how == "WriteConsoleW") EXPECT(WriteConsoleW(out, wide.data(), 100, &written, 0) && written == 100);
    }
    if (GetConsoleMode(out, &mode)) return 0;
    EXPECT(!WriteConsoleA(out, "x", 1, &written, 0));
    fprintf(stderr, "%lu\n", GetLastError());
}
