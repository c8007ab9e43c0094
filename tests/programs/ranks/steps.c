// Ranks that compute on the GPU and then meet. usage: steps FAULT RANK, where RANK has the fault.
#include "gpu.h"
#include <mpi.h>

int main(int count, char **words) {
    int rank, size, sum, one = 1;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *fault = rank == atoi(words[2]) ? words[1] : "";
    MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(words[1], "no-cuda")) return MPI_Finalize();
    if (!strcmp(words[1], "rotates")) fault = "";
    if (!strcmp(words[1], "node") && rank == 3) fault = "node";
    int has_gpu = strcmp(fault, "cpu");
    if (has_gpu) start_gpu();
    MPI_Barrier(MPI_COMM_WORLD);
    int steps = strcmp(words[1], "pause") ? 40 : 6;
    for (int step = 0; step < steps; step++) {
        if (has_gpu) OK(launch_busy(strcmp(fault, "kernel") ? 10000 : 40000, 0) || cuCtxSynchronize());
        if (!strcmp(fault, "host") || !strcmp(fault, "node") || !has_gpu) usleep(30000);
        if (!strcmp(words[1], "rotates") && step % size == rank) usleep(50000);
        if (!strcmp(fault, "pause")) usleep(300000);
        if (!strcmp(fault, "crash") && step == 20) abort();
        OK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
        EXPECT(sum == size);
    }
    // Twelve arguments, and the name that Fortran calls it by.
    OK(PMPI_Sendrecv(&rank, 1, MPI_INT, rank ^ 1, 7, &sum, 1, MPI_INT, rank ^ 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    EXPECT(sum == (rank ^ 1));
    return MPI_Finalize();
}
