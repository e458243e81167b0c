// Batches stay alive long after the loop has had them.

#include <set>

#include "analyzer/findings/detectors.h"

namespace pinscope::analyzer {
namespace {

constexpr std::uint64_t kLeastBatches = 8;
constexpr std::uint64_t kLeastOfAShortPass = 5;
constexpr std::uint64_t kManyDescriptors = 100;

// The moment at which the most delivered batches were alive.
std::pair<Position, std::uint64_t> most_held(const std::vector<const Life*>& delivered) {
  std::map<std::uint32_t, std::pair<Position, Position>> spans;
  for (const Life* life : delivered) {
    auto& span =
        spans.try_emplace(life->recorded->batch_serial, life->left_slot, life->died).first->second;
    span = {std::min(span.first, life->left_slot), std::max(span.second, life->died)};
  }
  std::vector<std::pair<Position, int>> changes;
  for (const auto& [serial, span] : spans)
    changes.insert(changes.end(), {{span.first, 1}, {span.second, -1}});
  std::ranges::sort(changes);
  std::pair<Position, std::uint64_t> most = {};
  std::uint64_t now = 0;
  for (const auto& [position, change] : changes) {
    now += change;
    if (now > most.second) most = {position, now};
  }
  return most;
}

std::optional<Finding> retained(const Case& evidence, LoaderId id,
                                std::span<const Life* const> handed_over) {
  const Loader& loader = evidence.job[id];
  const std::vector<BatchLife>& batches = evidence.job.history.batches;
  const Steps steps(evidence.job[loader.process]);
  std::vector<const Life*> delivered;
  for (const Life* each : handed_over) {
    const Life& life = *each;
    const std::uint32_t serial = life.recorded->batch_serial;
    // A graph that holds its input is the cause, and another finding.
    const bool is_a_graphs =
        life.ended_with_graph && steps.between(life.saved_from, life.saved_until) >= 2;
    if (!is_a_graphs && (serial > batches.size() || batches[serial - 1].is_delivered))
      delivered.push_back(&life);
  }
  const auto [moment, count] = most_held(delivered);
  if (count < std::clamp(loader.longest_pass, kLeastOfAShortPass, kLeastBatches))
    return std::nullopt;

  Position oldest = moment;
  std::array<Bytes, kSpaceCount> held = {};
  std::uint64_t segments = 0;
  for (const Life* life : delivered) {
    if (life->left_slot >= moment || life->died < moment) continue;
    oldest = std::min(oldest, life->left_slot);
    held[index(life->space)] += life->allocated;
    segments += life->space == Space::shared ? 1 : 0;
  }
  // Batches that are gathered before the model sees any, to preload or accumulate, are meant to be.
  const Steps calls(evidence.job[loader.process], StepSign::model_call);
  if (!calls.beats().empty() && calls.between(oldest, moment) < count / 2 &&
      segments < kManyDescriptors)
    return std::nullopt;

  Finding finding = evidence.about(id);
  finding.space = static_cast<Space>(std::ranges::max_element(held) - held.begin());
  for (const Bytes bytes : held) finding.bytes += bytes;
  if (finding.bytes < kWorthAWarning && segments < kManyDescriptors / 4) return std::nullopt;
  finding.severity = finding.bytes >= kWorthAWarning || segments >= kManyDescriptors
                         ? Severity::warning
                         : Severity::info;
  finding.message =
      fmt::format("{} of this loader's batches were alive at once, holding {} of {} memory", count,
                  human_bytes(held[index(*finding.space)]), name_of(*finding.space));
  finding.evidence.emplace_back(
      "The program keeps a tensor of each batch, or a view of one, which holds its whole storage.");

  Fix fix = evidence.fix_by(
      finding.space == Space::device || finding.space == Space::cpu
          ? "keep only what is needed, as with tensor.tolist() or a clone() of the slice"
          : "keep tensor.clone() or tensor.tolist(), not the batch's own tensor",
      [&](Scenario& scenario) {
        std::vector<Position> hand_overs;
        hand_overs.reserve(delivered.size());
        for (const Life* life : delivered) hand_overs.push_back(life->left_slot);
        std::ranges::sort(hand_overs);
        for (const Life* life : delivered) {
          // Until the loop has its next batch.
          const auto next = std::ranges::upper_bound(
              hand_overs, std::max(life->left_slot, steps.end_after(life->left_slot)));
          if (next != hand_overs.end())
            scenario.end_early(scenario.lives[life - evidence.lives().data()], *next + 0.5);
        }
      });
  if (segments != 0) {
    finding.evidence.push_back(
        fmt::format("{} stay open, each with a file descriptor and a mapping.",
                    counted(segments, "shared segment")));
    fix.effects.push_back({"shared segments", static_cast<double>(segments),
                           static_cast<double>(segments) / static_cast<double>(count),
                           Effect::count});
  }
  finding.fixes.push_back(fix);
  return finding;
}

}  // namespace

std::optional<Finding> find_batches_retained(const Case& evidence) {
  std::optional<Finding> worst;
  std::map<LoaderId, std::vector<const Life*>> by_loader;
  for (const Life& life : evidence.lives()) {
    if (life.slot.loader != LoaderId::none && life.left_slot != 0)
      by_loader[life.slot.loader].push_back(&life);
  }
  for (const auto& [loader, lives] : by_loader)
    keep_worse(worst, retained(evidence, loader, lives));
  return worst;
}

}  // namespace pinscope::analyzer
