// Built so that the shim cannot enter it. It lives long enough to be noticed.
#include <stdio.h>
#include <unistd.h>

int main(void) {
    puts("hello");
    usleep(400000);
    return 4;
}
