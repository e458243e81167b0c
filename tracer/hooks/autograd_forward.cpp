// The graph as it is built and dropped: nodes, and the tensors that they save. Unlike
// saved_tensors_hooks, watching from here changes nothing in how autograd behaves.

#include "tracer/core/definitions.h"
#include "tracer/core/symbols.h"
#include "tracer/hooks/blocks.h"
#include "tracer/hooks/hook.h"
#include "tracer/stacks/current_stack.h"

namespace pinscope::tracer {
namespace {

PINSCOPE_THREAD_LOCAL bool t_in_cpp_function_save = false;

// Built-in operators save their inputs before they set the node, and their outputs after it.
// Custom functions save everything after it.
bool is_builtin_operator(const void* caller) {
  static constinit std::atomic<std::uintptr_t> begin = 0;
  static constinit std::atomic<std::uintptr_t> end = 0;
  if (end == 0) {
    const LoadedObject library = object_containing(next(Hook::save_variable));
    begin = library.begin;
    end = library.end;
  }
  return !t_in_cpp_function_save && LoadedObject{.begin = begin, .end = end}.contains(caller);
}

u32 type_name_id(const Recording& recording, const void* node) {
  const u64 key = mix('t', field_at<u64>(node, 0));
  if (const u32 known = Definitions::find(key)) return known;
  const char* name = class_name_of(node);
  if (std::strcmp(name, "N5torch8autograd6PyNodeE") == 0) {
    const char* function = python_function_name(node);
    return name_id(recording, function != nullptr ? function : name);
  }
  Definitions definitions(recording);
  const u32 id = definitions.name(name);
  definitions.alias(key, id);
  return id;
}

void record_node_free(const void* node) {
  // A forked worker that drops its parent's graph has nothing to say about it.
  if (g_stream_state.load(std::memory_order_relaxed) == StreamState::open) {
    record(format::NodeFree{{address_of(node)}});
  }
}

}  // namespace

// `saved` is a SavedVariable, whose first member is the tensor that it keeps.
PINSCOPE_HOOK(void, save_variable)
(Tensor* saved, const Tensor* tensor, bool is_output, bool is_inplace_on_view) {
  {
    const ScopedValue packing(t_blocks.use_of_new_blocks, format::Use::packed);
    PINSCOPE_NEXT(save_variable)(saved, tensor, is_output, is_inplace_on_view);
  }
  Recording recording;
  if (!recording) return;
  const Storage storage = storage_of(recording, tensor->impl);
  if (storage.address == 0) return;

  static constinit std::atomic<bool> first_member_is_tensor = false;
  if (!first_member_is_tensor.load(std::memory_order_relaxed)) {
    static constinit Once reported;
    if (!class_name_contains(saved->impl, "Tensor")) {
      if (reported.first_time()) {
        recording.write_blind("saved_tensors", "this PyTorch's SavedVariable layout is not known");
      }
      return;
    }
    first_member_is_tensor = true;
  }
  const bool is_kept =
      saved->impl == tensor->impl || storage_of(recording, saved->impl).address == storage.address;
  const bool before_node = !is_output && is_builtin_operator(__builtin_return_address(0));
  const u64 bytes = tensor_bytes(tensor->impl, storage);
  if (bytes != 0 && bytes != storage.bytes) recording.write(format::SaveView{bytes});
  recording.write(format::Save{{storage.address},
                               storage.bytes,
                               !is_kept      ? format::Saver::pack_hook
                               : before_node ? format::Saver::next_node
                                             : format::Saver::last_node});
}

PINSCOPE_HOOK(void, save_context_variables)(void* context) {
  const ScopedValue saving(t_in_cpp_function_save, true);
  PINSCOPE_NEXT(save_context_variables)(context);
}

// An Edge starts with the pointer to its node. The call moves that out, so it is read first.
PINSCOPE_HOOK(void, set_gradient_edge)(const Tensor* tensor, const void* edge) {
  if (const void* node = field_at(edge, 0)) {
    if (Recording recording{}) {
      const Storage output = storage_of(recording, tensor->impl);
      check_storage_layout(recording, output, t_blocks.last_block);
      t_blocks.last_block = {};
      // A tensor with no memory is fake or meta, as while torch.compile traces.
      const u32 stack = output.address != 0 ? current_stack(recording) : 0;
      recording.write(format::NodeOutput{
          {address_of(node)}, {output.address}, type_name_id(recording, node), stack});
    }
  }
  PINSCOPE_NEXT(set_gradient_edge)(tensor, edge);
}

PINSCOPE_HOOK(void, accumulate_grad)(void* node, Tensor* leaf) {
  const void* impl = leaf->impl;
  const bool learning = Recording{} && can_learn_leaf_offset(node, impl);
  PINSCOPE_NEXT(accumulate_grad)(node, leaf);
  if (Recording recording{}) {
    if (learning) learn_leaf_offset(node, impl);
    if (const u64 address = storage_of(recording, impl).address) {
      recording.write(format::Leaf{{address_of(node)}, {address}});
    }
  }
}

// Nodes were shared_ptrs with this deleter, and are intrusive_ptrs in later versions.
PINSCOPE_HOOK(void, delete_node)(void* node) {
  record_node_free(node);
  PINSCOPE_NEXT(delete_node)(node);
}

PINSCOPE_HOOK(void, release_node)(void* node) {
  record_node_free(node);
  PINSCOPE_NEXT(release_node)(node);
}

PINSCOPE_HOOK(void, destroy_node)(void* node) {
  record_node_free(node);
  PINSCOPE_NEXT(destroy_node)(node);
}

}  // namespace pinscope::tracer
