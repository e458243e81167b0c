/* Calls the CUDA runtime directly, and marks its own steps. It is plain C, and is not PyTorch. */

#include <cuda_runtime_api.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "pinscope.h"

enum { MIB = 1 << 20 };

static void check(cudaError_t status) {
  if (status != cudaSuccess) exit(3);
}

int main(void) {
  void *weights, *scratch, *managed, *staging, *results, *refused;
  void* registered = aligned_alloc(4096, 7 * MIB);
  errno = EDOM;
  pinscope_begin(PINSCOPE_MODULE, "encoder");
  if (errno != EDOM) return 4;
  pinscope_begin(PINSCOPE_MODULE, "attention");
  check(cudaMalloc(&weights, 16 * MIB)); /* the weights */
  pinscope_label(weights, PINSCOPE_PARAMETER);
  pinscope_end(PINSCOPE_MODULE);
  pinscope_end(PINSCOPE_MODULE);
  check(cudaMallocManaged(&managed, 2 * MIB, cudaMemAttachGlobal));
  check(cudaHostAlloc(&staging, 3 * MIB, cudaHostAllocDefault));
  check(cudaMallocHost(&results, 5 * MIB));
  check(cudaHostRegister(registered, 7 * MIB, cudaHostRegisterDefault));

  for (int step = 0; step < 3; ++step) {
    check(cudaMallocAsync(&scratch, 4 * MIB, 0));
    check(cudaMemcpyAsync(scratch, staging, 3 * MIB, cudaMemcpyHostToDevice, 0));
    check(cudaMemcpy(results, scratch, MIB, cudaMemcpyDeviceToHost));
    check(cudaFreeAsync(scratch, 0));
    pinscope_step();
  }
  if (cudaMalloc(&refused, (size_t)1 << 50) != cudaErrorMemoryAllocation) return 5;

  /* If a free went unseen, the second half would set a higher peak. */
  check(cudaFree(weights));
  check(cudaFree(managed));
  check(cudaFreeHost(staging));
  check(cudaFreeHost(results));
  check(cudaHostUnregister(registered));
  check(cudaMalloc(&scratch, 21 * MIB));
  check(cudaMallocHost(&results, 14 * MIB));
  free(registered);
  puts(pinscope_tracer() ? "traced" : "not traced");
  return 0;
}
