// For tests that drive the real window: with PINSCOPE_VIEW_PROBE=FILE, that file says what each
// frame showed and where, in lines of a name, a tab and a value.
#pragma once

#include "viewer/base/widgets.h"

namespace pinscope::viewer::probe {

bool is_on();
void add(std::string_view name, std::string_view value);

template <class Value>
void value(std::string_view name, const Value& shown) {
  if (is_on()) add(name, fmt::to_string(shown));
}
void place(std::string_view name, const Box& box);

void forget_frame();
void publish_frame();

}  // namespace pinscope::viewer::probe
