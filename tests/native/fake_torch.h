// Functions with the names of PyTorch's, which the tracer stands in for. They start in no time.
#pragma once

#include <cstddef>

void* take_block(std::size_t bytes) asm("_ZN3c109alloc_cpuEm");
void free_block(void* data) asm("_ZN3c108free_cpuEPv");
void set_gradient_edge(const void* tensor, const void* edge) asm(
    "_ZN5torch8autograd4impl17set_gradient_edgeERKN2at6TensorENS0_4EdgeE");
