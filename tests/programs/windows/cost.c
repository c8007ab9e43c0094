// Prints the nanoseconds that a query, a launch and a write take, each the best of 15 turns.
#include "gpu.h"

#define BEST_NS(count, call)                                                      \
    ({                                                                            \
        double best = 1e18, start, each;                                          \
        for (int turn = 0; turn < 15; turn++) {                                   \
            start = now_ns();                                                     \
            TIMES(count) call;                                                    \
            if ((each = (now_ns() - start) / (count)) < best) best = each;        \
        }                                                                         \
        best;                                                                     \
    })

int main(void) {
    int device;
    DWORD written;
    start_gpu();
    SetStdHandle(STD_OUTPUT_HANDLE, CreateFileA("NUL", GENERIC_WRITE, 0, 0, OPEN_EXISTING, 0, 0));
    fprintf(stderr, "query %.1f ns, ", BEST_NS(1000000, OK(cuCtxGetDevice(&device))));
    fprintf(stderr, "launch %.0f ns, ", BEST_NS(20000, OK(launch(nothing, 0))));
    fprintf(stderr, "write %.0f ns\n", BEST_NS(20000, WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), "x", 1, &written, 0)));
}
