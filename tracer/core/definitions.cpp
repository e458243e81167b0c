#include "tracer/core/definitions.h"

#include <pthread.h>

namespace pinscope::tracer {
namespace {

pthread_mutex_t g_lock = PTHREAD_MUTEX_INITIALIZER;

u64 key_of(format::Text text) {
  u64 key = mix('n', text.size());
  for (std::size_t at = 0; at < text.size(); at += 8) {
    u64 word = 0;
    std::memcpy(&word, text.data() + at, std::min<std::size_t>(8, text.size() - at));
    key = mix(key, word);
  }
  return key;
}

}  // namespace

Definitions::Definitions(const Recording& /*proof_of_open_stream*/) { pthread_mutex_lock(&g_lock); }

Definitions::~Definitions() { pthread_mutex_unlock(&g_lock); }

u32 Definitions::add(u64 key, u32& count) { return table_.insert(key, count + 1) ? ++count : 0; }

u32 Definitions::name(format::Text text) {
  const u64 key = key_of(text);
  if (const u32 known = find(key)) return known;
  const u32 id = add(key, names_);
  if (id != 0) write(format::Name{id, text});
  return id;
}

u32 Definitions::module(u64 key, format::Text class_name) {
  if (const u32 known = find(key)) return known;
  const u32 id = add(key, modules_);
  if (id != 0) write(format::Module{id, name(class_name)});
  return id;
}

void Definitions::alias(u64 key, u32 id) {
  if (id != 0 && find(key) == 0) table_.insert(key, id);
}

void Definitions::forget() {
  // A thread that did not survive the fork may have held the lock, with the lane half changed.
  g_lock = PTHREAD_MUTEX_INITIALIZER;
  lane_ = {};
  table_.forget();
  names_ = modules_ = stacks_ = 0;
}

u32 name_id(const Recording& recording, format::Text text) {
  const u32 known = Definitions::find(key_of(text));
  return known != 0 ? known : Definitions(recording).name(text);
}

}  // namespace pinscope::tracer
