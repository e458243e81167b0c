#include "fake_torch.h"

#include <cstdlib>

void* take_block(std::size_t bytes) { return std::malloc(bytes); }
void free_block(void* data) { std::free(data); }
void set_gradient_edge(const void* /*tensor*/, const void* /*edge*/) {}
