// The limits and features of the simulated card. PyTorch sizes some temporary buffers by them.
#pragma once

#include <driver_types.h>

#include <cstddef>

namespace pinscope::dryrun {

// The driver API numbers its attributes alike. A feature that is not listed is absent: zero.
int device_attribute(cudaDeviceAttr attribute, int device);

// The capability that kernels claim to be compiled for. CUB fails on one that PyTorch's wheels were
// not built for, such as 8.9, or 7.0 in CUDA 13.
int kernel_version();

// Of every kernel: few enough never to limit how many threads run.
constexpr int kKernelRegisters = 32;

int blocks_per_multiprocessor(int block_threads, std::size_t shared_bytes);

}  // namespace pinscope::dryrun
