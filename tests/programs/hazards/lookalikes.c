// Names that only look like CUDA's are left alone, even in a library that is not CUDA's.
#include "gpu.h"

#ifdef PLUGIN
double cudnnGetVersion(void) { return 9.5; }
const char *curl_version(void) { return "curl"; }
long cuBicRoot(long cube) { return cube / 9; }
#else
double cudnnGetVersion(void);
const char *curl_version(void);

int main(void) {
    start_gpu();
    OK(launch(nothing, 0));
    long (*root)(long) = dlsym(RTLD_DEFAULT, "cuBicRoot");
    printf("%g %s %ld\n", cudnnGetVersion(), curl_version(), root(27));
}
#endif
