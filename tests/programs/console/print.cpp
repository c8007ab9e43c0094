// Usage: print WAY. Prints a line a frame, and tells stderr how long the printing took.
#include "gpu.h"
#include <cwchar>
#include <iostream>
#include <string>
#include <sys/uio.h>

int main(int, char **arguments) {
    std::string way = arguments[1], line(399, '.');
    if (way == "unsynced-cout") std::ios::sync_with_stdio(false);
    start_gpu();
    double printing = 0;
    TIMES(400) {
        OK(launch(nothing, 0) || cuCtxSynchronize());
        iovec parts[] = {{&line[0], line.size()}, {(void *)"\n", 1}};
        double start = now_ns();
        if (way == "printf") printf("%s\n", line.c_str());
        else if (way == "wprintf") wprintf(L"%s\n", line.c_str());
        else if (way == "write") EXPECT(write(1, (line + "\n").c_str(), 400) == 400);
        else if (way == "writev") EXPECT(writev(1, parts, 2) == 400);
        else std::cout << line << std::endl;
        printing += now_ns() - start;
    }
    OK(cuCtxSynchronize());
    fprintf(stderr, "%d %.0f\n", isatty(1), printing);
}
