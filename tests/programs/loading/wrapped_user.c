// Usage: wrapped_user FUNCTION [cold]. Calls it in wrapped_driver.c, and prints how often its wrapper ran.
#include "gpu.h"

void start_tracing(void), start_cooling(void), end_driver(void);
int failures_logged(void), calls_through_wrappers(void);

int main(int count, char **arguments) {
    int (*ask)(int *, int) = dlsym(RTLD_DEFAULT, arguments[1]), value;
    if (count > 2) {
        start_cooling();
        TIMES(2000000) OK(ask(&value, 7));
        return 0;
    }
    int added = !strcmp(arguments[1], "cuDeviceGetCount");
    for (int call = 1; call <= 100000; call++) {
        if (call == 90000) start_tracing(), added++;
        EXPECT(ask(&value, 7) == (call % 10 ? 0 : 201) && value == 7 + added);
    }
    end_driver();
    TIMES(1000) EXPECT(ask(&value, 7) == 4);
    EXPECT(failures_logged() == 10000);
    printf("%d", calls_through_wrappers());
}
