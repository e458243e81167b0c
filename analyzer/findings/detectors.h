// One function for each finding, in a file of its name. Each gives its worst instance, if any.
#pragma once

#include "analyzer/findings/evidence.h"

namespace pinscope::analyzer {

using Detector = std::optional<Finding>(const Evidence&);

#define FINDING(name, ...) Detector find_##name;
#include "analyzer/findings/registry.def"
#undef FINDING

// Whether a worker has put this into shared memory with its first batch, and kept it there for
// good.
bool is_of_the_data_set(const Job& job, const Lifetime& block);

// Whether torch.load or safetensors made it, and it has not become a weight.
bool is_of_a_checkpoint(const CodeTable& code, const Lifetime& block);
// As the best model so far is: deepcopy() made it once training had begun, and it never trains.
bool is_a_spare_copy(const CodeTable& code, const Lifetime& block);

// Fixes that several findings offer.
std::optional<Fix> shallower_queues(const Evidence& evidence, LoaderId loader);
std::optional<Fix> fewer_workers(const Evidence& evidence, LoaderId loader);
// The numbered layers that saved the most together, as a pattern such as "blocks.*".
std::string layers_to_checkpoint(const std::vector<NamedBytes>& by_module);
std::string checkpoint_in_words(const std::string& layers);
// The line that calls the outermost module which made the block.
std::optional<SourceLocation> call_of_the_model(const Job& job, const Lifetime& block);
// Whether a backward pass has used other parts of the call of the model that made this save.
bool is_beside_training(const Evidence& evidence, const ScenarioSave& unused);
// How not to build the graph of such a save.
std::string no_grad_in_words(const Evidence& evidence, const ScenarioSave& unused);
std::optional<Fix> smaller_batch(const Evidence& evidence);

}  // namespace pinscope::analyzer
