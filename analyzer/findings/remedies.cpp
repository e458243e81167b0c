#include "analyzer/findings/remedies.h"

#include <fmt/ranges.h>

#include "analyzer/findings/detectors.h"
#include "analyzer/report/ranks.h"

namespace pinscope::analyzer {
namespace {

struct Option {
  std::string change;
  std::string whatif;
  std::function<void(Change&)> set;
  bool is_exact = false;  // the same tensors are made, so the prediction needs no margin
};

struct Remedy {
  std::vector<Option> options;  // the mildest first
  std::string cost;
  bool costs_only_time = false;
};

// Options by the place of their remedy, which is also the order of cost.
using Choice = std::map<std::size_t, std::size_t>;

Remedy smaller_passes(std::uint64_t batch_size, bool trains) {
  constexpr std::uint32_t kMostParts = 64;
  const auto in_words = [&](std::uint32_t count) {
    if (batch_size > 1) {
      return fmt::format(
          "batch_size={}{}", (batch_size + count - 1) / count,
          trains ? fmt::format(", with gradients accumulated over {} batches", count) : "");
    }
    return trains ? fmt::format("split each {} into {} parts, with a backward() for each",
                                batch_size == 1 ? "sample" : "batch", count)
                  : fmt::format("move each input to the GPU in {} parts, one after another", count);
  };
  Remedy remedy = {.cost = batch_size <= 1 ? "only if its parts can be computed apart"
                           : trains ? "the same result, unless samples interact, as in BatchNorm"
                                    : ""};
  for (std::uint32_t parts = 2; batch_size > 1 ? parts < 2 * batch_size : parts <= kMostParts;
       parts *= 2) {
    const auto count = static_cast<std::uint32_t>(
        batch_size > 1 ? std::min<std::uint64_t>(parts, batch_size) : parts);
    remedy.options.push_back({in_words(count), fmt::format("accumulate={}", count),
                              [=](Change& change) { change.accumulate = count; }});
  }
  return remedy;
}

// 0 if no loader tells.
std::uint64_t evaluation_batch_size(const Evidence& evidence) {
  std::map<LoaderId, Bytes> delivered;
  for (const Lifetime& block : evidence.blocks()) {
    if (block.slot.loader != LoaderId::none && block.context.stage == Stage::evaluation)
      delivered[block.slot.loader] += block.requested;
  }
  const auto most =
      std::ranges::max_element(delivered, {}, [](const auto& entry) { return entry.second; });
  return most != delivered.end() ? evidence.job[most->first].settings.batch_size.value_or(0) : 0;
}

Remedy smaller_evaluation(std::uint64_t batch_size) {
  constexpr std::uint64_t kMostParts = 64;
  Remedy remedy = {.cost = batch_size == 1 ? "only if its parts can be computed apart" : ""};
  for (std::uint64_t parts = 2; parts <= (batch_size > 1 ? batch_size : kMostParts); parts *= 2) {
    const std::uint64_t size = batch_size / parts;
    const double factor = batch_size > 1
                              ? static_cast<double>(size) / static_cast<double>(batch_size)
                              : 1.0 / static_cast<double>(parts);
    remedy.options.push_back({batch_size > 1 ? fmt::format("evaluate with batch_size={}", size)
                              : batch_size == 1
                                  ? fmt::format("evaluate each sample in {} parts", parts)
                                  : fmt::format("evaluate in batches of 1/{} the size", parts),
                              fmt::format("eval_batch_size={:.4g}x", std::max(factor, 1e-4)),
                              [=](Change& change) { change.eval_batch_factor = factor; }});
  }
  return remedy;
}

Remedy narrower_model(const Width& width) {
  Remedy remedy = {.cost = "which is a smaller model"};
  for (std::uint64_t size = width.size / 2; size != 0; size /= 2) {
    remedy.options.push_back(
        {fmt::format("{}={} in place of {}", width.name, size, width.size),
         fmt::format("dimension={}:{}", width.size, size),
         [from = width.size, size](Change& change) { change.dimension = {from, size}; }});
  }
  return remedy;
}

Remedy sharding(const Evidence& evidence) {
  const Peak* peak = evidence.peak_of(Space::device);
  const std::uint32_t world = peak != nullptr ? world_size_of(*peak->process).value_or(1) : 1;
  Remedy remedy = {.cost = "weights are then gathered in every step"};
  for (const std::uint32_t times : {1, 2, 4}) {
    const std::uint32_t ranks = times * std::max<std::uint32_t>(world, 2);
    remedy.options.push_back({fmt::format("shard the model over {} GPUs with FSDP", ranks),
                              fmt::format("shard={}", ranks),
                              [=](Change& change) { change.shard = ranks; }});
  }
  return remedy;
}

Remedy other_optimizer(OptimizerKind kind, std::string change, std::string cost) {
  return {{{std::move(change), fmt::format("optimizer={}", kOptimizerNames[index(kind)]),
            [=](Change& settings) { settings.optimizer = kind; }}},
          std::move(cost)};
}

// Whether much of the peak has an entry for each pair of the input's rows, as on one whole graph.
// Such rows cannot be computed apart.
bool couples_its_rows(const Evidence& evidence) {
  constexpr std::uint64_t kFewestRows = 256;
  const Predictor::Need& need = evidence.predictor.need();
  const TensorTable& tensors = evidence.job.code.tensors;
  std::set<std::uint64_t> input_rows;
  std::set<std::uint64_t> widths;
  for (const Lifetime& block : need.held.blocks) {
    const std::vector<std::uint64_t>& shape = tensors[block.tensor].shape;
    if (!shape.empty() && belongs_to(block.purpose, Belonging::batch))
      input_rows.insert(shape.front());
    if (block.purpose == Purpose::parameter) widths.insert(shape.begin(), shape.end());
  }
  Bytes of_pairs = 0;
  for (const Lifetime& block : need.held.blocks) {
    const std::vector<std::uint64_t>& shape = tensors[block.tensor].shape;
    if (shape.size() >= 2 && shape[0] == shape[1] && shape[0] >= kFewestRows &&
        input_rows.contains(shape[0]) && !widths.contains(shape[0]))
      of_pairs += block.requested;
    // Without a loader, the edges are those of one whole graph.
    if (has_a_row_for_each_index(evidence.job.code, tensors[block.tensor]) &&
        !evidence.predictor.main_loader())
      of_pairs += block.requested;
  }
  return of_pairs >= need.memory.peaks.allocated / 4;
}

// In the order of what they cost: nothing, then time, then numerics, then hardware or convergence.
std::vector<Remedy> remedies_for(const Evidence& evidence, const std::optional<Width>& width) {
  constexpr std::uint64_t kChunk = 512;
  const std::optional<LoaderId> loader = evidence.predictor.main_loader();
  const std::uint64_t batch_size =
      loader ? evidence.job[*loader].settings.batch_size.value_or(0) : 0;
  const std::string layers = layers_to_checkpoint(evidence.report.autograd.by_module);
  std::vector<Remedy> remedies;
  if (!evidence.recorded().has_expandable_segments) {
    remedies.push_back(
        {{{evidence.allocator_option("expandable_segments:True"), "expandable_segments=true",
           [](Change& change) { change.expandable_segments = true; }, true}}});
  }
  if (evidence.has_fusable_optimizer())
    remedies.push_back(
        other_optimizer(OptimizerKind::fused, "make the optimizer with fused=True", ""));
  remedies.push_back({{{"compute attention in a fused kernel of F.scaled_dot_product_attention",
                        "attention=fused", [](Change& change) { change.fused_attention = true; }}},
                      "it cannot return the attention weights"});
  const Peak* peak = evidence.peak_of(Space::device);
  const bool trains = !evidence.saves().empty() &&
                      (evidence.recorded().completion != Completion::whole || peak == nullptr ||
                       peak->process->steps[StepSign::backward] != 0);
  remedies.push_back(
      {{{fmt::format("compute the head {}in chunks of {} tokens",
                     trains ? "and the loss " : "only where it is needed, or ", kChunk),
         fmt::format("loss_chunk={}", kChunk),
         [=](Change& change) { change.loss_chunk = kChunk; }}},
       trains ? "each under torch.utils.checkpoint, or with a fused linear cross-entropy"
              : "to pick the next token, only the last position needs logits"});
  const std::uint64_t evaluated = evaluation_batch_size(evidence);
  if (evaluated != 1) remedies.push_back(smaller_evaluation(evaluated));
  const auto smaller = [&](std::uint64_t size) { return smaller_passes(size, trains); };
  const bool has_one_sample = batch_size == 1 || couples_its_rows(evidence);
  const std::string idle = layers.empty() ? "" : idle_checkpointing(evidence.job);
  if (!has_one_sample && idle.empty()) remedies.push_back(smaller(batch_size));
  if (!layers.empty() && trains) {
    remedies.push_back(
        {{{idle.empty() ? checkpoint_in_words(layers) : fmt::format("call train() on the {}", idle),
           "checkpoint=" + layers, [=](Change& change) { change.checkpoint = layers; }}},
         idle.empty()
             ? "their forward runs twice"
             : fmt::format("that also turns on any dropout; to stay in eval mode, {} yourself",
                           checkpoint_in_words(layers)),
         true});
  }
  if (!has_one_sample && !idle.empty()) remedies.push_back(smaller(batch_size));
  remedies.push_back({{{"offload with save_on_cpu(pin_memory=True)", "offload=all",
                        [](Change& change) { change.offload = "all"; }}},
                      "every step copies it out and back"});
  remedies.push_back(other_optimizer(OptimizerKind::eight_bit, "use an 8-bit optimizer",
                                     "such as AdamW8bit of bitsandbytes"));
  remedies.push_back({{{"convert the model and its inputs to bfloat16", "dtype=bfloat16",
                        [](Change& change) { change.bfloat16 = true; }}},
                      "updates are then less precise"});
  remedies.push_back(sharding(evidence));
  if (width) remedies.push_back(narrower_model(*width));
  if (evaluated == 1) remedies.push_back(smaller_evaluation(evaluated));
  if (batch_size == 1) remedies.push_back(smaller(1));
  remedies.push_back(other_optimizer(OptimizerKind::stateless, "use SGD without momentum",
                                     "it may converge worse"));
  return remedies;
}

class Ranking {
 public:
  Ranking(const Evidence& evidence, const std::optional<Width>& width)
      : evidence_(evidence), remedies_(remedies_for(evidence, width)) {}

  std::vector<Fix> rank() {
    Choice strongest;
    std::vector<Choice> enough;
    std::vector<Fix> too_little;
    for (std::size_t i = 0; i < remedies_.size(); ++i) {
      const Choice alone = {{i, remedies_[i].options.size() - 1}};
      if (!predict(alone, true)) continue;
      strongest.insert(*alone.begin());
      // The gaps between blocks may be all that is left in its way.
      Choice without_gaps = alone;
      if (strongest.contains(0) && remedies_[0].options[0].is_exact) without_gaps[0] = 0;
      if (may_fit(alone) || may_fit(without_gaps)) {
        enough.push_back(mildest(may_fit(alone) ? alone : without_gaps));
      } else {
        too_little.push_back(fix_of(alone));
      }
    }
    const std::size_t cheapest = enough.empty() ? remedies_.size() : enough.front().rbegin()->first;
    strongest.erase(strongest.lower_bound(cheapest), strongest.end());
    if (const std::optional<Choice> together = combination(strongest)) {
      // Three changes to a job are more trouble than one that makes it somewhat slower.
      const bool is_second =
          together->size() >= 3 && !enough.empty() && remedies_[cheapest].costs_only_time;
      enough.insert(enough.begin() + (is_second ? 1 : 0), *together);
    }

    std::vector<Fix> fixes;
    fixes.reserve(enough.size() + too_little.size());
    for (const Choice& choice : enough) fixes.push_back(fix_of(choice));
    std::ranges::stable_partition(fixes, [](const Fix& fix) { return fix.is_enough == true; });
    std::ranges::stable_sort(too_little, {}, [](const Fix& fix) {
      return fix.effects.empty() ? 0 : fix.effects.front().after;
    });
    std::ranges::move(too_little, std::back_inserter(fixes));
    std::erase_if(fixes, [](const Fix& fix) {
      if (fix.effects.empty()) return true;
      const Effect& first = fix.effects.front();
      return fix.is_enough != true && (first.space != Space::device || first.after >= first.before);
    });
    return fixes;
  }

 private:
  const Option& option(const Choice::value_type& part) const {
    return remedies_[part.first].options[part.second];
  }

  // None if the trace does not support it.
  const std::optional<Prediction>& predict(const Choice& choice, bool with_margin) {
    // For the error of the model, and for what a step that did not finish has not shown.
    constexpr std::array kMargins = {0.03, 0.05, 0.15, 0.15};
    Change change;
    bool is_exact = evidence_.recorded().completion == Completion::whole;
    for (const auto& part : choice) {
      option(part).set(change);
      is_exact &= option(part).is_exact;
    }
    const auto [entry, is_new] = predictions_.try_emplace({choice, with_margin && !is_exact});
    if (!is_new) return entry->second;
    try {
      entry->second = evidence_.predictor.predict(
          change,
          {.margin = entry->first.second ? kMargins[index(evidence_.recorded().completion)] : 0});
    } catch (const Refusal&) {
      entry->second.reset();
    }
    return entry->second;
  }

  bool exceeds_a_host(const Prediction& prediction) const {
    const Bytes pinned = peaks_in(prediction.after, Space::pinned).reserved;
    return std::ranges::any_of(evidence_.job.hosts, [&](const Host& host) {
      return pinned > host.limit().value_or(UINT64_MAX);
    });
  }

  bool may_fit(const Choice& choice) {
    const std::optional<Prediction>& prediction = predict(choice, true);
    return prediction && prediction->fits != false;
  }

  Choice mildest(Choice choice) {
    for (auto& [remedy, strength] : choice | std::views::reverse) {
      const std::size_t most = std::exchange(strength, 0);
      while (strength < most && !may_fit(choice)) ++strength;
    }
    return choice;
  }

  // The cheapest ones until they are enough, without those that turn out not to be needed.
  std::optional<Choice> combination(const Choice& candidates) {
    Choice choice;
    for (const auto& part : candidates) {
      if (!choice.empty() && may_fit(choice)) break;
      choice.insert(part);
      if (!predict(choice, true)) choice.erase(part.first);
    }
    if (choice.size() < 2 || !may_fit(choice)) return std::nullopt;
    for (const auto& part : candidates | std::views::reverse) {
      if (choice.erase(part.first) != 0 && !may_fit(choice)) choice.insert(part);
    }
    return mildest(choice);
  }

  Fix fix_of(const Choice& choice) {
    std::vector<std::string> changes;
    std::vector<std::string> keys;
    // The costliest is the one that a reader has to weigh.
    for (const auto& part : choice | std::views::reverse) {
      changes.push_back(option(part).change);
      keys.push_back(option(part).whatif);
    }
    const Prediction& prediction = *predict(choice, true);
    Fix fix = evidence_.fix_from(fmt::format("{}", fmt::join(changes, ", and ")), prediction);
    fix.whatif = fmt::format("{}", fmt::join(keys, " "));
    fix.remark = remedies_[choice.rbegin()->first].cost;
    fix.is_enough = prediction.fits;
    if (fix.is_enough == false && predict(choice, false)->fits != false) {
      fix.is_enough.reset();
      fix.remark = "too close to the limit to be sure";
    }
    if (const Sizes after = peaks_in(prediction.after, Space::device);
        fix.is_enough == false && after.allocated <= evidence_.recorded().room)
      fix.remark = "with the gaps between its blocks, it would still need more than there is";
    if (fix.is_enough != false && exceeds_a_host(prediction)) {
      fix.is_enough.reset();
      fix.remark = "only on a host with more memory than this one";
    }
    if (fix.effects.empty() && fix.is_enough == true)
      fix.effects.push_back(evidence_.effect_on_reserved(prediction));
    return fix;
  }

  const Evidence& evidence_;
  std::vector<Remedy> remedies_;
  std::map<std::pair<Choice, bool>, std::optional<Prediction>> predictions_;
};

}  // namespace

std::string idle_checkpointing(const Job& job) {
  for (const Process& process : job.processes) {
    if (const auto module = process.properties.find("checkpointing_in_eval_mode");
        module != process.properties.end())
      return module->second;
  }
  return {};
}

void only_put_off(std::vector<Fix>& fixes) {
  for (Fix& fix : fixes) {
    if (fix.is_enough != true) continue;
    fix.is_enough.reset();
    fix.remark = "which only puts off the failure, as memory still grows";
  }
}

std::vector<Fix> ranked_remedies(const Evidence& evidence, const std::optional<Width>& width) {
  return Ranking(evidence, width).rank();
}

}  // namespace pinscope::analyzer
