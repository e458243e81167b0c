#include "trainer/train/offload.h"

#include <ATen/ops/rand.h>
#include <gtest/gtest.h>
#include <torch/csrc/autograd/autograd.h>

namespace pinscope::trainer {
namespace {

struct TwiceDerived {
  at::Tensor gradient;
  bool kept_the_original;
};

// Its saved tensors are whole, strided and expanded views, large enough to be cut into pieces.
TwiceDerived derive_twice(const at::Tensor& x) {
  at::Tensor inner = x.exp();
  const auto original = inner.storage().getWeakStorageImpl();
  const at::Tensor y =
      inner.t().slice(0, 3, 200, 2).sin().sum().add(inner[299].expand_as(x).mul(inner).sum());
  inner.reset();
  const bool is_kept = !original.expired();
  const at::Tensor slope = torch::autograd::grad({y}, {x}, {}, true, true)[0];
  return {torch::autograd::grad({slope.square().sum()}, {x})[0], is_kept};
}

TEST(Offloading, FreesTheOriginalsAndChangesNoBit) {
  const at::Tensor x = at::rand({300, 211}).requires_grad_();
  const TwiceDerived plain = derive_twice(x);
  const Offloading offloading(/*pinned=*/true, {x});
  const TwiceDerived offloaded = derive_twice(x);
  EXPECT_TRUE(plain.kept_the_original);
  EXPECT_FALSE(offloaded.kept_the_original);
  EXPECT_TRUE(offloaded.gradient.equal(plain.gradient));
}

TEST(Offloading, CopiesAgainWhatHasChanged) {
  const at::Tensor x = at::rand({5}).requires_grad_();
  const at::Tensor factor = at::rand({5});
  const Offloading offloading(/*pinned=*/false, {x});
  const at::Tensor first = x.mul(factor).sum();
  const at::Tensor second = x.mul(factor.fill_(2)).sum();
  EXPECT_TRUE(torch::autograd::grad({second}, {x})[0].equal(factor));
  EXPECT_FALSE(torch::autograd::grad({first}, {x})[0].equal(factor));
}

}  // namespace
}  // namespace pinscope::trainer
