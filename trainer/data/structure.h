#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

namespace pinscope::trainer {

struct Vector {
  double x = 0, y = 0, z = 0;

  friend Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
  friend Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
  friend Vector operator*(double k, Vector a) { return {k * a.x, k * a.y, k * a.z}; }
  Vector& operator+=(Vector other) { return *this = *this + other; }
  Vector& operator-=(Vector other) { return *this = *this - other; }
};

inline double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline double length(Vector a) { return std::sqrt(dot(a, a)); }
inline Vector unit(Vector a) { return 1 / length(a) * a; }
inline Vector cross(Vector a, Vector b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// By rows.
using Matrix = std::array<Vector, 3>;
inline double determinant(const Matrix& m) { return dot(m[0], cross(m[1], m[2])); }

struct Structure {
  std::vector<std::uint8_t> numbers;
  std::vector<Vector> positions;
  Matrix cell = {};
  std::array<bool, 3> periodic = {};

  std::optional<double> energy;
  std::vector<Vector> forces;    // empty without that label
  std::optional<Matrix> stress;  // the energy's slope with strain, over the volume

  std::int64_t atoms() const { return std::ssize(numbers); }
  double volume() const { return std::abs(determinant(cell)); }
  bool can_have_stress() const {
    return volume() != 0 && (periodic[0] || periodic[1] || periodic[2]);
  }
};

}  // namespace pinscope::trainer
