// Ways to do without a large tensor, where the operator that made it tells of one.

#include "analyzer/findings/causes.h"
#include "analyzer/whatif/edits.h"
#include "text/words.h"

namespace pinscope::analyzer {
namespace {

constexpr std::uint64_t kRowsAtOnce = 1024;

// As x[:, None] against x[None, :] makes: a vector for each pair of rows.
bool has_pairs_of_rows(const CodeTable& code, const Tensor& tensor) {
  constexpr std::uint64_t kFewestRows = 256;
  const std::vector<std::uint64_t>& shape = tensor.shape;
  const std::string& made_by = code[tensor.made_by];
  return shape.size() == 3 && shape[2] > 1 &&
         (made_by == "aten::cosine_similarity" ||
          (shape[0] == shape[1] && shape[0] >= kFewestRows &&
           (made_by == "aten::sub" || made_by == "aten::mul" || made_by == "aten::cat")));
}

// As a dense adjacency matrix or mask is.
bool is_a_filled_square(const CodeTable& code, const Tensor& tensor) {
  return is_a_large_square(tensor) &&
         contains_any(code[tensor.made_by], {"zeros", "ones", "full", "eye", "to_dense"});
}

// As the similarities of all queries to all keys are, in a search or a metric.
bool is_a_table_of_products(const CodeTable& code, const Lifetime& block) {
  const Tensor& tensor = code.tensors[block.tensor];
  return tensor.shape.size() == 2 && std::ranges::min(tensor.shape) >= 8 * kRowsAtOnce &&
         is_a_product(code[tensor.made_by]) && block.output_of == TextId::none &&
         block.context.phase != Phase::backward;
}

void compute_in_parts(Scenario& scenario, const Lifetime& origin) {
  const CodeTable& code = scenario.job.code;
  const Tensor& tensor = code.tensors[origin.tensor];
  Tick table_dies = 0;
  for (ScenarioBlock& block : scenario.blocks) {
    if (!belongs_to(block.purpose, Belonging::step, Belonging::batch)) continue;
    const Tensor& other = code.tensors[block.tensor];
    const bool is_a_table = !other.shape.empty() && other.shape[0] == tensor.shape[0] &&
                            other.elements() >= tensor.elements() / 8;
    if (is_a_table) table_dies = std::max(table_dies, block.died);
    // What reduces the table has temporaries for each of its rows.
    if (is_a_table || (block.born < table_dies && block.died < table_dies))
      scenario.resize(block, block.requested / tensor.shape[0] * kRowsAtOnce);
  }
}

void leave_out(Scenario& scenario, const Lifetime& origin) {
  const CodeTable& code = scenario.job.code;
  const Tensor& tensor = code.tensors[origin.tensor];
  const std::uint64_t pairs =
      has_pairs_of_rows(code, tensor) ? tensor.shape[0] * tensor.shape[1] : 0;
  Tick removed_until = 0;
  for (std::size_t place = 0; place < scenario.blocks.size(); ++place) {
    ScenarioBlock& block = scenario.blocks[place];
    const Tensor& other = code.tensors[block.tensor];
    if (!belongs_to(block.purpose, Belonging::step, Belonging::batch)) continue;
    if (is_repeated(code, tensor) && other.made_by != tensor.made_by) continue;
    // Its line's other tensors of pairs go with it, and an operator may flatten the pairs.
    const bool is_of_pairs =
        pairs != 0 && !other.shape.empty() && other.elements() % pairs == 0 &&
        (other.elements() > pairs || block.context.site == origin.context.site);
    if (other.shape == tensor.shape || is_of_pairs) {
      removed_until = std::max(removed_until, block.died);
      scenario.remove(block);
    } else if (block.born < removed_until && is_staging_buffer(scenario, place)) {
      scenario.remove(block);
    }
  }
}

struct Alternative {
  const char* reason;
  const char* change;
  const char* remark;
  void (*edit)(Scenario& scenario, const Lifetime& origin) = leave_out;
};

std::optional<Alternative> alternative_to(const CodeTable& code, const Lifetime& block) {
  const Tensor& tensor = code.tensors[block.tensor];
  if (is_a_table_of_products(code, block)) {
    return {{"It has an entry for each pair of rows of its two inputs.",
             "compute it 1,024 rows at a time, and reduce each part at once",
             "if only a result for each row is needed, as from topk() or min()", compute_in_parts}};
  }
  if (is_repeated(code, tensor)) {
    return {{"It holds copies of a smaller tensor.",
             "pass the smaller tensor and let it broadcast, or use expand()",
             "unless what reads it would copy it again, as reshape() or a Linear does"}};
  }
  if (has_pairs_of_rows(code, tensor) && code[tensor.made_by] == "aten::cat") {
    return {{"It joins two rows for each pair of rows.",
             "apply the next layer to each side first, and add the results by broadcasting",
             "if that layer is linear, and gives one number for a pair"}};
  }
  if (has_pairs_of_rows(code, tensor)) {
    return {{"Broadcasting gives it a whole vector for each pair of rows.",
             "compute the pairs with a matrix product, as with x @ y.T of normalized rows or "
             "torch.cdist",
             "if each pair comes down to a similarity or a distance"}};
  }
  if (is_a_filled_square(code, tensor)) {
    return {{"It has an entry for each pair of rows, so it grows with the square of their number.",
             "work on a list of the pairs, as with index_add_, or on a sparse tensor",
             "if few of its entries matter"}};
  }
  if (has_a_row_for_each_index(code, tensor)) {
    return {{"It has a row for each index, as the messages on a graph's edges do.",
             "sum the rows with a sparse matrix product, or in chunks of the indices",
             "if they are only weighted and added; a layer that narrows them can then come first"}};
  }
  if (code[tensor.made_by] == "aten::one_hot") {
    return {{"one_hot always returns int64.",
             "use the labels themselves, or scatter_ into a tensor of the dtype that you need",
             ""}};
  }
  return std::nullopt;
}

}  // namespace

bool has_a_row_for_each_index(const CodeTable& code, const Tensor& tensor) {
  constexpr std::uint64_t kFewestIndices = 1 << 16;
  return tensor.shape.size() == 2 && tensor.shape[0] >= kFewestIndices &&
         (code[tensor.made_by] == "aten::index" || code[tensor.made_by] == "aten::index_select");
}

bool is_a_large_square(const Tensor& tensor) {
  constexpr std::uint64_t kFewestRows = 4096;
  return tensor.shape.size() == 2 && tensor.shape[0] == tensor.shape[1] &&
         tensor.shape[0] >= kFewestRows;
}

bool is_repeated(const CodeTable& code, const Tensor& tensor) {
  return code[tensor.made_by] == "aten::repeat" || code[tensor.made_by] == "aten::tile";
}

std::optional<Cause> doing_without(const Evidence& whole_step, const Lifetime& block) {
  const std::optional<Alternative> alternative = alternative_to(whole_step.job.code, block);
  if (!alternative) return std::nullopt;
  Fix fix = whole_step.fix_by(alternative->change,
                              [&](Scenario& scenario) { alternative->edit(scenario, block); });
  fix.remark = alternative->remark;
  return Cause{.sentence = alternative->reason, .fix = std::move(fix)};
}

}  // namespace pinscope::analyzer
