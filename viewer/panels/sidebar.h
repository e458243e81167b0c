// The right of the window: the answer at the cursor, and findings, predictions and comparison.
#pragma once

#include "analyzer/compare/difference.h"
#include "analyzer/whatif/predictor.h"
#include "viewer/base/scene.h"

namespace pinscope::viewer {

void draw_findings(Scene& scene);

class WhatIfPanel {
 public:
  WhatIfPanel(const Scene& scene, std::string trace, std::function<void()> wake);
  ~WhatIfPanel() { is_closing_ = true; }

  void draw(Scene& scene);
  bool is_busy() { return !worker_.wait_until_idle({}); }

 private:
  struct Choice {
    int workers = 0;
    int prefetch = 0;
    int batch = 0;  // in per cent, where the trace does not have its size
    bool operator==(const Choice&) const = default;
  };
  struct Outcome {
    analyzer::Prediction prediction;
    std::string refusal;
  };

  Outcome predict(const analyzer::Change& change);
  void draw_outcome(Scene& scene, const Outcome& outcome) const;

  std::string trace_;
  bool has_batch_size_ = false;
  Choice recorded_;
  Choice choice_;
  // These two are the worker's. A timeline from the cache comes with no job.
  std::shared_ptr<const analyzer::Job> job_;
  std::optional<analyzer::Predictor> predictor_;
  std::atomic<float> progress_ = 1;
  std::atomic<bool> is_closing_ = false;
  Query<Choice, Outcome> outcome_;
  Worker worker_;
};

// The second trace. It outlasts a new reading of the first.
class Comparison {
 public:
  explicit Comparison(std::function<void()> wake) : wake_(std::move(wake)) {}

  void open(const std::string& path);
  // At the start of each frame.
  void update(Scene& scene);
  void draw(Scene& scene);
  bool is_loading() const { return document_ && document_->is_loading(); }
  std::optional<std::string> error() const { return document_ ? document_->error() : std::nullopt; }

 private:
  std::function<void()> wake_;
  std::string typed_;
  std::unique_ptr<Document> document_;
  Query<std::pair<std::shared_ptr<Opened>, std::shared_ptr<Opened>>, analyzer::Difference>
      difference_;
};

void draw_sidebar(Scene& scene, const Box& box, WhatIfPanel& what_if, Comparison& comparison);

}  // namespace pinscope::viewer
