// The addresses in the driver's private tables stay inside the driver.
#include "gpu.h"

#ifdef PLUGIN
int cuInit(unsigned flags) { return 0; }
static int (*const table[])(unsigned) = {cuInit};
int cuGetExportTable(const void **result, const void *id) { return *result = table, 0; }
int is_drivers_own(void *function) { return function == (void *)cuInit; }
#else
int cuGetExportTable(const void **, const void *), is_drivers_own(void *);

int main(void) {
    void **table;
    OK(cuGetExportTable((const void **)&table, "id"));
    printf("%d\n", is_drivers_own(table[0]));
}
#endif
