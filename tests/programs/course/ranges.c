// NVTX ranges, begun in each way.
#include "gpu.h"
#include <nvtx3/nvToolsExt.h>

int main(void) {
    printf("%d\n", nvtxRangePushA("before CUDA"));
    nvtxDomainHandle_t domain = nvtxDomainCreateA("mine");
    nvtxEventAttributes_t attributes = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    attributes.message.registered = nvtxDomainRegisterStringA(domain, "conv2d");
    start_gpu();
    nvtxRangeId_t whole = nvtxRangeStartA("epoch");
    for (int step = 0; step < 20; step++) {
        char name[20];
        sprintf(name, "step %d", step);
        nvtxRangePushA(name);
        TIMES(3) nvtxDomainRangePushEx(domain, &attributes), launch_busy(500, 0), cuCtxSynchronize(), nvtxDomainRangePop(domain);
        nvtxRangePop();
    }
    nvtxRangeEnd(whole);
    attributes.message.registered = nvtxDomainRegisterStringA(domain, "begun later");
    nvtxRangePushA("ended first"), nvtxDomainRangePushEx(domain, &attributes);
    nvtxRangePop(), usleep(50000), nvtxDomainRangePop(domain);
    printf("%d %d\n", nvtxRangePop(), nvtxRangePop());
}
