// An allocator that writes and looks up symbols while it starts, and must not be entered again.
#include "gpu.h"

static char heap[64 << 20];
static size_t used;
static __thread int inside;

void *malloc(size_t bytes) {
    if (inside++) abort();
    if (!used) EXPECT(write(2, "starting\n", 9) == 9 && dlsym(RTLD_NEXT, "cuserid"));
    size_t *block = (size_t *)(heap + __sync_fetch_and_add(&used, (bytes + 31) & ~15ul));
    inside--;
    return *block = bytes, block + 2;
}

void free(void *block) {}
void *calloc(size_t count, size_t bytes) { return malloc(count * bytes); }

void *realloc(void *block, size_t bytes) {
    size_t old = block ? ((size_t *)block)[-2] : 0;
    return memcpy(malloc(bytes), block, old < bytes ? old : bytes);
}

int main(void) {
    start_gpu();
    TIMES(7) OK(launch(nothing, 0));
}
