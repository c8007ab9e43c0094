// Built with AddressSanitizer, which still has to catch the overflow.
#include "gpu.h"

#ifdef OWN_OPTIONS
const char *__asan_default_options(void) { return "protect_shadow_gap=0"; }
#endif

void __asan_on_error(void) { puts("caught"), fflush(stdout), _exit(3); }

int main(int count, char **arguments) {
    start_gpu();
    TIMES(7) OK(launch(nothing, 0));
    volatile char *bytes = malloc(8);
    return bytes[7 + count];
}
