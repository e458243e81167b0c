// The stacks, lines and modules of all processes of a job, each kept once.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "analyzer/code/frame_rules.h"
#include "analyzer/code/tensor_table.h"
#include "format/records.h"

namespace pinscope::analyzer {

struct Site {
  TextId file = TextId::none;
  std::uint32_t line = 0;
  auto operator<=>(const Site&) const = default;
};

struct Module {
  TextId path = TextId::none;
  TextId class_name = TextId::none;
  auto operator<=>(const Module&) const = default;
};

// A path of Python references that leads to a tensor.
struct Keeper {
  TextId path = TextId::none;
  TextId function = TextId::none;  // whose local variable starts it
  bool through_graph = false;      // it leads to another tensor, whose graph has saved this one
  std::uint16_t per_mille_in_views = 0;  // if it leads only to small views of the block
  auto operator<=>(const Keeper&) const = default;
};

// A line that puts something into a container on such a path.
struct Insertion {
  Site site;
  std::string container;
  std::string functions;  // that it lies in, each with a dot after it
  auto operator<=>(const Insertion&) const = default;
};

struct Frame {
  TextId function = TextId::none;
  TextId file = TextId::none;  // the library, where a native frame has no line
  std::uint32_t line = 0;
  ModuleId module = ModuleId::none;  // that this frame calls
  bool is_native = false;
  auto operator<=>(const Frame&) const = default;
};

struct Stack {
  StackId caller = StackId::none;
  Frame frame;

  // What all its frames say together.
  SiteId site = SiteId::none;
  Author site_author = Author::framework;
  SiteId library_site = SiteId::none;  // the innermost line of a library that the user's has called
  Stage stage = Stage::training;
  ModuleId module = ModuleId::none;
  Purpose purpose = Purpose::unknown;
  Purpose inherited_purpose = Purpose::unknown;
  ModuleId checkpointed = ModuleId::none;  // the first that the innermost checkpoint() has called
  bool in_checkpoint = false;
  bool is_of_checkpoint = false;  // itself, and not of what it calls
  bool in_loss = false;
  bool has_python = false;
  bool in_optimizer_step = false;
  bool in_builtin_optimizer = false;
  bool in_closure = false;  // that an optimizer's step called back
};

class CodeTable {
 public:
  CodeTable();

  TextId intern(std::string_view text);
  ModuleId intern(const Module& module);
  KeeperId intern(const Keeper& keeper);
  StackId intern(StackId caller, Frame frame, const FrameFacts& facts);
  // A part of the module `outer`, or of no module.
  ModuleId intern_part(ModuleId outer, std::string_view name, std::string_view class_name);

  const std::string& operator[](TextId id) const { return texts_[index(id)]; }
  const Site& operator[](SiteId id) const { return sites_[index(id)]; }
  const Module& operator[](ModuleId id) const { return modules_[index(id)]; }
  const Keeper& operator[](KeeperId id) const { return keepers_[index(id)]; }
  const Stack& operator[](StackId id) const { return stacks_[index(id)]; }

  const std::deque<std::string>& texts() const { return texts_; }
  const std::vector<Site>& sites() const { return sites_; }
  const std::vector<Module>& modules() const { return modules_; }
  const std::vector<Keeper>& keepers() const { return keepers_; }
  const std::vector<Stack>& stacks() const { return stacks_; }

  void set_source(std::string_view file, std::uint32_t line, std::string_view text);
  // Empty if the trace does not have it.
  std::string_view source(SiteId id) const { return source(sites_[index(id)]); }
  std::string_view source(const Site& site) const;

  // The same for one place in the program, in any run of it.
  std::string signature(StackId id) const;
  // Whether torch.cat, or one of its kind, made it of other tensors.
  bool is_joined(TensorId id) const;

  TensorTable tensors;
  std::set<Insertion> insertions;
  std::map<TextId, std::string> cell_copies;  // where a notebook's cell can be read
  std::map<ModuleId, std::map<TextId, std::uint64_t>> arguments;  // of constructors, by name
  std::map<ModuleId, format::Training> training;                  // of those that are not trained

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string, TextId> text_ids_;
  std::vector<Site> sites_;
  std::map<Site, SiteId> site_ids_;
  std::vector<Module> modules_;
  std::map<Module, ModuleId> module_ids_;
  std::vector<Keeper> keepers_;
  std::map<Keeper, KeeperId> keeper_ids_;
  std::vector<Stack> stacks_;
  std::map<std::pair<StackId, Frame>, StackId> stack_ids_;
  std::map<Site, std::string> sources_;
};

}  // namespace pinscope::analyzer
