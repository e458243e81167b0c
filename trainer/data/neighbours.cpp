// The images within reach of the cell are written out as atoms of their own. What is left is a
// search among points on a square grid, whatever the cell's shape or size.

#include "trainer/data/neighbours.h"

#include <algorithm>

#include "trainer/base/error.h"

namespace pinscope::trainer {
namespace {

constexpr double kMostImagesOfAnAtom = 100'000;
constexpr double kSamePlace = 1e-6;

using Bin = std::array<std::int64_t, 3>;

struct Image {
  Bin bin;
  Vector position;
  std::int32_t atom;
  bool is_original;
};

// An open direction's vector may be zero or meaningless, so it is replaced by one across the
// others.
Matrix completed_cell(const Structure& structure) {
  Matrix cell = structure.cell;
  const auto& periodic = structure.periodic;
  if (std::ranges::count(periodic, true) == 0) return {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  if (std::ranges::count(periodic, true) == 1) {
    const auto axis = std::ranges::find(periodic, true) - periodic.begin();
    const Vector askew = std::abs(unit(cell[axis]).x) < 0.7 ? Vector{1, 0, 0} : Vector{0, 1, 0};
    cell[(axis + 1) % 3] = unit(cross(cell[axis], askew));
    cell[(axis + 2) % 3] = unit(cross(cell[axis], cell[(axis + 1) % 3]));
  } else if (std::ranges::count(periodic, true) == 2) {
    const auto axis = std::ranges::find(periodic, false) - periodic.begin();
    cell[axis] = unit(cross(cell[(axis + 1) % 3], cell[(axis + 2) % 3]));
  }
  return cell;
}

Bin bin_of(Vector position, double cutoff) {
  const auto along = [&](double x) {
    return static_cast<std::int64_t>(std::clamp(std::floor(x / cutoff), -1e15, 1e15));
  };
  return {along(position.x), along(position.y), along(position.z)};
}

std::vector<Image> images_of(const Structure& structure, double cutoff) {
  const Matrix cell = completed_cell(structure);
  Matrix reciprocal;
  std::array<double, 3> reach = {};  // the cutoff, in heights of the cell
  double images_of_an_atom = 1;
  for (int axis = 0; axis < 3; ++axis) {
    reciprocal[axis] = 1 / determinant(cell) * cross(cell[(axis + 1) % 3], cell[(axis + 2) % 3]);
    if (structure.periodic[axis]) reach[axis] = cutoff * length(reciprocal[axis]) + 1e-9;
    images_of_an_atom *= 1 + 2 * reach[axis];
  }
  if (!(images_of_an_atom <= kMostImagesOfAnAtom)) {
    throw InputError(
        "the cell is so small that each atom has {:.3g} images near it; are its "
        "lengths in the unit of model.cutoff?",
        images_of_an_atom);
  }

  std::vector<Image> images;
  for (std::int32_t atom = 0; atom < structure.atoms(); ++atom) {
    Vector inside = structure.positions[atom];
    std::array<int, 3> low = {};
    std::array<int, 3> high = {};
    for (int axis = 0; axis < 3; ++axis) {
      if (!structure.periodic[axis]) continue;
      const double fraction = dot(structure.positions[atom], reciprocal[axis]);
      if (!(std::abs(fraction) < 1e9)) throw InputError("atom {} is far from the cell", atom + 1);
      inside -= std::floor(fraction) * cell[axis];
      low[axis] = static_cast<int>(std::ceil(-reach[axis] - (fraction - std::floor(fraction))));
      high[axis] = static_cast<int>(1 + reach[axis] - (fraction - std::floor(fraction)));
    }
    for (int a = low[0]; a <= high[0]; ++a) {
      for (int b = low[1]; b <= high[1]; ++b) {
        for (int c = low[2]; c <= high[2]; ++c) {
          const Vector position = inside + a * cell[0] + b * cell[1] + c * cell[2];
          images.push_back({bin_of(position, cutoff), position, atom, a == 0 && b == 0 && c == 0});
        }
      }
    }
  }
  return images;
}

}  // namespace

void check_cell(const Structure& structure) {
  const Matrix cell = completed_cell(structure);
  if (std::abs(determinant({unit(cell[0]), unit(cell[1]), unit(cell[2])})) > 1e-9) return;
  throw InputError("it is periodic, but its cell is missing or flat");
}

Graph radius_graph(const Structure& structure, double cutoff) {
  check_cell(structure);
  std::vector<Image> images = images_of(structure, cutoff);
  std::vector<Image> centres;
  std::ranges::copy_if(images, std::back_inserter(centres), &Image::is_original);
  std::ranges::stable_sort(images, {}, &Image::bin);

  Graph graph;
  for (const Image& centre : centres) {
    const auto [x, y, z] = centre.bin;
    // The three bins of a column follow each other.
    for (int column = 0; column < 9; ++column) {
      const Bin first = {x + column / 3 - 1, y + column % 3 - 1, z - 1};
      const Bin last = {first[0], first[1], z + 1};
      auto image = std::ranges::lower_bound(images, first, {}, &Image::bin);
      for (; image != images.end() && image->bin <= last; ++image) {
        const Vector offset = image->position - centre.position;
        const double distance = length(offset);
        if (distance >= cutoff || (image->is_original && image->atom == centre.atom)) continue;
        if (distance < kSamePlace) {
          throw InputError("atoms {} and {} are in one place", centre.atom + 1, image->atom + 1);
        }
        graph.edges.push_back({image->atom, offset});
      }
    }
    graph.first.push_back(std::ssize(graph.edges));
  }
  return graph;
}

}  // namespace pinscope::trainer
