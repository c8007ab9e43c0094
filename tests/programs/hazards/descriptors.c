// The program has the descriptors, threads and signal handling that it would have had, and may
// close them all.
#include "gpu.h"
#include <dirent.h>

static int entries(const char *path) {
    int count = 0;
    DIR *folder = opendir(path);
    while (readdir(folder)) count++;
    return closedir(folder), count;
}

int main(void) {
    start_gpu();
    TIMES(50000) OK(launch(nothing, 0));
    printf("%d descriptors, %d threads, next %d\n", entries("/proc/self/fd"), entries("/proc/self/task"), dup(0));
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strstr(line, "SigBlk") || strstr(line, "SigIgn") || strstr(line, "SigCgt")) fputs(line, stdout);
    fflush(stdout);
    for (int fd = 0; fd < 1024; fd++) close(fd);
    TIMES(50000) OK(launch(nothing, 0));
    return open("/dev/null", O_RDONLY);
}
