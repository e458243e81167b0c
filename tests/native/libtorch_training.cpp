// A LibTorch program that knows nothing of pinscope.

#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>

#include <iostream>

int main() {
  torch::manual_seed(0);
  torch::nn::Linear first(256, 256);
  torch::nn::Linear second(256, 256);
  std::vector<torch::Tensor> parameters = first->parameters();
  for (const torch::Tensor& parameter : second->parameters()) parameters.push_back(parameter);
  torch::optim::Adam optimizer(parameters);
  const torch::Tensor input = torch::randn({1024, 256});

  torch::Tensor loss;
  for (int step = 0; step < 3; ++step) {
    optimizer.zero_grad();
    loss = second(first(input).tanh()).sum();
    loss.backward();
    optimizer.step();
  }
  try {
    torch::empty({std::int64_t{1} << 58});
  } catch (const c10::Error&) {
    std::cout << "refused\n";
  }
  const torch::Tensor marker = torch::empty({64 << 20}, torch::kUInt8);  // sets the peak
  std::cout << loss.item<float>() << '\n';
}
