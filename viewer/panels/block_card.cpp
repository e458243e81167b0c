// One block: its three sizes, its life, and its stack with the source.

#include <algorithm>

#include "viewer/base/probe.h"
#include "viewer/panels/details.h"

namespace pinscope::viewer {
namespace {

enum Milestone : std::uint8_t { kBorn, kSaved, kReleased, kLeftSlot, kDied };

std::array<Tick, 5> milestones_of(const Life& life) {
  return {life.born, life.saved_from, life.saved_until, life.left_slot, life.died};
}

void fact(std::string_view name, std::string_view text, ImU32 paint = ink::kText) {
  label(name, ink::kDim);
  ImGui::SameLine(px(82));
  paragraph(text, paint);
}

std::string sizes_of(const Life& life, const LiveSet& live) {
  std::string text = fmt::format("{} requested, {} allocated", human_bytes(life.sizes.requested),
                                 human_bytes(life.sizes.allocated));
  if (life.sizes.reserved != 0)
    return fmt::format("{}, {} reserved", text, human_bytes(life.sizes.reserved));
  const auto segment = std::ranges::find_if(live.segments, [&](const Life& each) {
    return each.account == life.account && life.address - each.address < each.sizes.reserved;
  });
  if (segment == live.segments.end() || !life.is_live_at(live.tick)) return text;
  if (segment->is_mapped) return text + ", in an expandable segment";
  return fmt::format("{}, in a segment of {}", text, human_bytes(segment->sizes.reserved));
}

void draw_stack(const Catalog& catalog, const Life& life, bool shows_all) {
  const auto draw_source = [&](analyzer::SiteId site) {
    const std::string& text = catalog[site].location.text;
    if (text.empty()) return;
    ImGui::Indent(px(14));
    paragraph(text, ink::kText, Face::mono);
    ImGui::Unindent(px(14));
  };
  bool has_site = life.context.site == analyzer::SiteId::none;
  for (StackId id = life.context.stack; id != StackId::none; id = catalog[id].caller)
    has_site |= catalog[id].site == life.context.site;
  // A batch is charged to its loader's line, and a gradient to that of its forward operator.
  if (!has_site) {
    cell(catalog[life.context.site].label, ink::kAccent);
    draw_source(life.context.site);
  }
  for (StackId id = life.context.stack; id != StackId::none; id = catalog[id].caller) {
    const StackFrame& frame = catalog[id];
    const bool is_users = frame.site != analyzer::SiteId::none;
    if (frame.is_hidden || !(is_users || shows_all)) continue;
    paragraph(frame_name(catalog, frame), is_users ? ink::kAccent : ink::kDim);
    if (is_users) draw_source(frame.site);
  }
  if (life.context.stack == StackId::none && life.context.site == analyzer::SiteId::none)
    label("No stack was recorded.", ink::kDim);
}

std::string stack_text(const Catalog& catalog, StackId id) {
  std::string text;
  for (; id != StackId::none; id = catalog[id].caller) {
    if (!catalog[id].is_hidden) text += frame_name(catalog, catalog[id]) + "\n";
  }
  return text;
}

}  // namespace

void BlockCard::draw_life(Scene& scene, const Life& life, const Times& times) const {
  const Catalog& catalog = scene.catalog;
  const auto since_birth = [&](Milestone later) {
    return scene.age_text(times.of[later] - times.of[kBorn]);
  };
  std::string made = scene.time_text(times.of[kBorn], 1'000'000);
  if (life.context.phase != analyzer::Phase::unknown)
    made += fmt::format(", in {}", name_of(life.context.phase));
  if (times.step) made += fmt::format(" of step {}", times.step->number);
  if (life.context.node != analyzer::TextId::none) made += ", by " + catalog[life.context.node];
  fact("made", made);
  if (life.saved_from != 0) {
    fact("saved", fmt::format("for backward, for {}",
                              scene.age_text(times.of[kReleased] - times.of[kSaved])));
  }
  if (life.left_slot != 0 && life.slot.worker != analyzer::SlotAddress::kNone) {
    fact("batch", fmt::format("of worker {}, slot {}; in use after {}", life.slot.worker,
                              life.slot.slot, since_birth(kLeftSlot)));
  }
  if (life.died > catalog.last_tick) {
    fact("freed", "not within the trace");
  } else {
    constexpr std::array kEndings = {"", ", by the cycle collector", ", with its process"};
    fact("freed", fmt::format("after {}{}", since_birth(kDied), kEndings[index(life.ending)]));
  }
}

void BlockCard::draw(Scene& scene) {
  if (scene.shown_block() == nullptr || !scene.live())
    return label("No block is live here.", ink::kDim);
  const Life life = *scene.shown_block();
  const Catalog& catalog = scene.catalog;
  const LiveSet& live = *scene.live();
  const auto answer =
      times_.ask(scene.worker, life.born, [source = scene.opened, life, track = live.track] {
        Times times;
        std::ranges::transform(milestones_of(life), times.of.begin(),
                               [&](Tick tick) { return source->timeline->time_of(tick); });
        times.step = source->timeline->step_at(track, times.of[kBorn]);
        return times;
      });
  const bool has_times = answer && answer->key == life.born;
  const Role role = life.role_at(std::clamp(live.tick, life.born, life.died - 1));
  probe::value(
      scene.block ? "selected" : "largest",
      fmt::format("{} {} {} {} {}", life.sizes.requested, life.sizes.allocated, name_of(role),
                  catalog[life.context.site].label, catalog[life.context.site].location.text));
  swatch(colour(colour_of(role)));
  label(fmt::format("{} {}", human_bytes(life.sizes.requested), name_of(role)), ink::kText,
        Face::bold);
  ImGui::SameLine();
  cell(scene.block ? "selected block" : "largest block", ink::kDim, Face::small, 1);
  fact("sizes", sizes_of(life, live));
  if (life.context.module != analyzer::ModuleId::none || life.output_of != analyzer::TextId::none) {
    fact("module",
         module_name(catalog, life.context.module) + (life.output_of != analyzer::TextId::none
                                                          ? ", output of " + catalog[life.output_of]
                                                          : ""));
  }
  if (catalog.owners.size() > 1 || catalog.origin_of(life).worker != analyzer::SlotAddress::kNone)
    fact("process", catalog.origin_of(life).process);
  if (has_times) draw_life(scene, life, answer->value);

  gap(1);
  if (button("show life", "Show its life") && has_times) {
    const auto& times = answer->value.of;
    const Nanoseconds margin = (times[kDied] - times[kBorn]) / 8;
    scene.select(life);
    scene.show({times[kBorn] - margin, times[kDied] + margin});
  }
  ImGui::SameLine(0, px(4));
  if (button("all frames", "All frames", scene.settings.shows_all_frames))
    scene.settings.shows_all_frames = !scene.settings.shows_all_frames;
  ImGui::SameLine(0, px(4));
  if (button("copy", "Copy stack"))
    ImGui::SetClipboardText(stack_text(catalog, life.context.stack).c_str());
  gap(1);
  draw_stack(catalog, life, scene.settings.shows_all_frames);
}

}  // namespace pinscope::viewer
