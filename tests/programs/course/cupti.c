// A stand-in for CUPTI's activity API, and a program that asks for its records early or late.
#include "gpu.h"

typedef void Lend(char **buffer, size_t *bytes, size_t *records);
typedef void Take(Handle context, unsigned stream, char *buffer, size_t bytes, size_t used);
int cuptiActivityRegisterCallbacks(Lend *, Take *), cuptiActivityEnable(int), cuptiActivityFlushAll(int);

#ifdef PLUGIN
static Lend *lender;
static Take *taker;
static char *lent;
static size_t bytes, records;
static int is_on;

int cuptiSubscribe(void) { return 0; }
int cuptiUnsubscribe(void) { return 0; }
int cuptiActivityDisable(void) { return is_on = 0; }
int cuptiActivityGetNextRecord(void) { return 12; }
int cuptiActivityRegisterCallbacks(Lend *lend, Take *take) { return lender = lend, taker = take, 0; }

int cuptiActivityEnable(int kind) {
    return is_on = 1, 0;
}

int cuptiActivityFlushAll(int flags) {
    if (is_on) lender(&lent, &bytes, &records);
    if (lent) taker(0, 0, lent, bytes, 0);
    return lent = 0, 0;
}
#else
static char own[4096];

static void lend(char **buffer, size_t *bytes, size_t *records) { *buffer = own, *bytes = sizeof own; }

static void take(Handle context, unsigned stream, char *buffer, size_t bytes, size_t used) {
    puts(buffer == own ? "1 buffer" : "a stranger's buffer");
}

int main(int count, char **arguments) {
    if (strcmp(arguments[1], "early")) start_gpu();
    if (!strcmp(arguments[1], "backwards")) OK(cuptiActivityEnable(10) || cuptiActivityRegisterCallbacks(lend, take));
    else OK(cuptiActivityRegisterCallbacks(lend, take) || cuptiActivityEnable(10));
    start_gpu();
    OK(launch(nothing, 0) || cuCtxSynchronize() || cuptiActivityFlushAll(1));
}
#endif
