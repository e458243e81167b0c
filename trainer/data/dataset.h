#pragma once

#include "trainer/config/config.h"
#include "trainer/data/neighbours.h"
#include "trainer/data/source.h"

namespace pinscope::trainer {

// How much of each label some structures have.
struct LabelCounts {
  std::int64_t energies = 0;
  std::int64_t atoms_with_forces = 0;
  std::int64_t stresses = 0;

  void operator+=(const LabelCounts& other) {
    energies += other.energies;
    atoms_with_forces += other.atoms_with_forces;
    stresses += other.stresses;
  }
};

// What is kept of each structure, for planning batches and for statistics.
struct Summary {
  struct Element {
    std::uint8_t number;
    std::int32_t atoms;
    double squared_forces;
  };

  Place place;
  std::int64_t atoms = 0;
  LabelCounts labels;
  double energy = 0;
  std::vector<Element> elements;
};

// An index of the data. The structures stay in their file.
class Dataset {
 public:
  // Each process needs one of its own.
  class Reader {
   public:
    explicit Reader(const Dataset& dataset) : dataset_(dataset), source_(dataset.open()) {}

    Structure structure(std::int64_t index);
    Graph graph(std::int64_t index, const Structure& structure, double cutoff) const;

   private:
    const Dataset& dataset_;
    std::unique_ptr<Source> source_;
  };

  // Reads all of it once, so that a fault shows before any training. Throws InputError.
  explicit Dataset(DataConfig config);

  const std::string& name() const { return name_; }
  std::int64_t size() const { return std::ssize(summaries_); }
  const Summary& operator[](std::int64_t index) const { return summaries_[index]; }
  std::int64_t atoms() const { return atoms_; }
  const LabelCounts& labels() const { return labels_; }
  // Atomic numbers, ascending.
  const std::vector<std::uint8_t>& elements() const { return elements_; }

  // Throws InputError if no structure has a key that the settings name, or an energy though that
  // is not left out.
  void require_labels() const;
  // A sentence for each label that no structure has, if a key such as REF_forces may be it.
  std::vector<std::string> ignored_labels() const;

 private:
  std::unique_ptr<Source> open() const;

  DataConfig config_;
  std::string name_, path_;
  std::vector<Summary> summaries_;
  std::int64_t atoms_ = 0;
  LabelCounts labels_;
  std::vector<std::uint8_t> elements_;
  std::vector<std::string> numeric_keys_;  // of the first structure
};

}  // namespace pinscope::trainer
