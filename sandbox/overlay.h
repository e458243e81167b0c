// The job's view of the file system: the real one, with its own changes laid over it.
//
// The view is a tree of the paths that the job has changed. Each has a backing, which is where its
// content really is: a file in a scratch folder, or a real file that the job has renamed. A deleted
// path is one whose backing does not exist. A path outside the tree is backed by its name in its
// parent's backing, so renaming a folder copies nothing.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "sandbox/paths.h"

namespace pinscope::sandbox {

struct Node {
  Node* parent = nullptr;
  std::string name;
  std::string backing;  // empty for a folder that only leads to changes
  std::map<std::string, std::unique_ptr<Node>, std::less<>> children;
  timespec changed = {};  // when a child last came or went
};

struct Folders {
  std::vector<std::string> allowed;  // where the job's changes are real
  std::vector<std::string> hubs;     // which hold nothing but downloads
  std::vector<std::string> caches;   // which may hold what a job computes too
  std::string kept;                  // where downloads are kept for later dry runs
  // Shared memory has to stay in memory, and a download on the disk that will keep it.
  std::string scratch;
  std::string shm_scratch;
  std::string cache_scratch;

  std::vector<std::string> scratches() const { return {scratch, shm_scratch, cache_scratch}; }
};

// Functions that return an int give 0 or an errno.
class Overlay {
 public:
  explicit Overlay(Folders folders);

  const Folders& folders() const { return folders_; }
  const Node& root() const { return root_; }
  const Node* find(const std::string& path) const;

  std::string backing_of(const std::string& path) const;
  // The path by which the job knows a file that it has open.
  std::string path_of(const std::string& backing) const;
  bool is_scratch(const std::string& backing) const;
  bool is_allowed(const std::string& backing) const;
  bool is_download(const std::string& path) const;
  bool is_empty(const std::string& folder) const;

  // A backing that the job may create, for a path that does not exist.
  std::string claim(const std::string& path);
  // Gives a real file a backing that the job may change.
  int copy_up(const std::string& path, bool with_content);
  // Shows a file or folder at `path` without a copy.
  void attach(const std::string& path, const std::string& backing);
  void remove(const std::string& path);
  void rename(const std::string& from, const std::string& to);
  void exchange(const std::string& first, const std::string& second);
  // Shows the real file at `path` again.
  void forget(const std::string& path);

  // Real files that were too large to copy, and that the job has open only for reading.
  std::set<std::string> refused;
  bool has_used_network = false;

 private:
  Node& node_at(const std::string& path);
  std::string new_backing(const std::string& path);
  void set_backing(Node& node, std::string backing);
  std::unique_ptr<Node> detach(const std::string& path);
  void insert(const std::string& path, std::unique_ptr<Node> node);
  void unindex(const Node& node);
  void hide_real_file(const std::string& path);

  Folders folders_;
  Node root_;
  std::unordered_map<std::string, const Node*> by_backing_;
  std::uint64_t backings_ = 0;
};

}  // namespace pinscope::sandbox
