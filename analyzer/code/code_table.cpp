#include "analyzer/code/code_table.h"

#include <fmt/format.h>

#include <algorithm>

namespace pinscope::analyzer {
namespace {

template <class Id, class Value>
Id intern_in(std::vector<Value>& values, std::map<Value, Id>& ids, const Value& value) {
  const auto [entry, is_new] = ids.try_emplace(value, static_cast<Id>(values.size()));
  if (is_new) values.push_back(value);
  return entry->second;
}

}  // namespace

CodeTable::CodeTable() : sites_(1), modules_(1), keepers_(1), stacks_(1) { intern(""); }

TextId CodeTable::intern(std::string_view text) {
  const auto [entry, is_new] =
      text_ids_.try_emplace(std::string(text), static_cast<TextId>(texts_.size()));
  if (is_new) texts_.emplace_back(text);
  return entry->second;
}

ModuleId CodeTable::intern(const Module& module) {
  return intern_in(modules_, module_ids_, module);
}

KeeperId CodeTable::intern(const Keeper& keeper) {
  return intern_in(keepers_, keeper_ids_, keeper);
}

ModuleId CodeTable::intern_part(ModuleId outer, std::string_view name,
                                std::string_view class_name) {
  std::string path = texts_[index(modules_[index(outer)].path)];
  if (!path.empty()) path += '.';
  return intern(Module{intern(path.append(name)), intern(class_name)});
}

StackId CodeTable::intern(StackId caller, Frame frame, const FrameFacts& facts) {
  const auto [entry, is_new] =
      stack_ids_.try_emplace({caller, frame}, static_cast<StackId>(stacks_.size()));
  if (!is_new) return entry->second;

  Stack stack = facts.starts_worker ? Stack{} : stacks_[index(caller)];
  stack.caller = facts.starts_worker ? StackId::none : caller;
  if (facts.is_loss && !stack.in_loss && frame.module == ModuleId::none) {
    const std::string& name = texts_[index(frame.function)];
    frame.module = intern_part(stack.module, name.substr(name.rfind('.') + 1) + "()", "loss");
  }
  stack.in_loss |= facts.is_loss || facts.is_of_loss_module;
  stack.frame = frame;
  if (facts.author != Author::framework) {
    const SiteId line = intern_in(sites_, site_ids_, Site{frame.file, frame.line});
    stack.library_site = facts.author < stack.site_author ? line : SiteId::none;
    if (facts.author >= stack.site_author) {
      stack.site = line;
      stack.site_author = facts.author;
    }
  }
  if (facts.stage != Stage::training) stack.stage = facts.stage;
  if (facts.is_checkpoint) {
    stack.in_checkpoint = stack.is_of_checkpoint = true;
    stack.checkpointed = ModuleId::none;
  }
  if (frame.module != ModuleId::none) {
    stack.module = frame.module;
    if (stack.in_checkpoint && stack.checkpointed == ModuleId::none)
      stack.checkpointed = frame.module;
  }
  if (!frame.is_native && (frame.module != ModuleId::none || facts.author != Author::framework))
    stack.is_of_checkpoint = false;
  if (!frame.is_native) {
    stack.has_python = true;
    if (facts.inherited_purpose != Purpose::unknown) {
      stack.inherited_purpose = facts.inherited_purpose;
    }
    stack.purpose =
        facts.own_purpose != Purpose::unknown ? facts.own_purpose : stack.inherited_purpose;
    if (stack.in_builtin_optimizer && facts.author != Author::framework) stack.in_closure = true;
    stack.in_optimizer_step |= facts.wraps_optimizer_step;
    stack.in_builtin_optimizer |= facts.is_builtin_optimizer;
  }
  stacks_.push_back(stack);
  return entry->second;
}

void CodeTable::set_source(std::string_view file, std::uint32_t line, std::string_view text) {
  sources_[{intern(file), line}] = text;
}

std::string_view CodeTable::source(const Site& site) const {
  const auto entry = sources_.find(site);
  return entry == sources_.end() ? std::string_view{} : entry->second;
}

std::string CodeTable::signature(StackId id) const {
  const CodeTable& code = *this;
  std::string text;
  for (; id != StackId::none; id = code[id].caller) {
    const Frame& frame = code[id].frame;
    text += fmt::format("{}:{}:{};", code[frame.file], frame.line, code[code[frame.module].path]);
  }
  return text;
}

bool CodeTable::is_joined(TensorId id) const {
  constexpr std::array<std::string_view, 6> kJoiners = {"aten::cat",         "aten::concat",
                                                        "aten::concatenate", "aten::stack",
                                                        "aten::hstack",      "aten::vstack"};
  return std::ranges::count(kJoiners, (*this)[tensors[id].made_by]) != 0;
}

}  // namespace pinscope::analyzer
