#include "trainer/data/elements.h"

#include <algorithm>

#include "trainer/base/text.h"

namespace pinscope::trainer {
namespace {

const std::vector<std::string_view>& symbols() {
  static const std::vector<std::string_view> kSymbols = split(
      "X H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As "
      "Se Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd "
      "Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu Am "
      "Cm Bk Cf Es Fm Md No Lr Rf Db Sg Bh Hs Mt Ds Rg Cn Nh Fl Mc Lv Ts Og");
  return kSymbols;
}

}  // namespace

std::optional<std::uint8_t> atomic_number(std::string_view text) {
  std::string symbol = lower_case(text);
  if (!symbol.empty() && symbol[0] >= 'a' && symbol[0] <= 'z') symbol[0] -= 'a' - 'A';
  const auto found = std::ranges::find(symbols(), symbol);
  const std::int64_t number =
      found != symbols().end() ? found - symbols().begin() : to_integer(text).value_or(-1);
  if (number < 0 || number > kLastElement) return std::nullopt;
  return number;
}

std::string_view symbol_of(std::uint8_t number) { return symbols().at(number); }

}  // namespace pinscope::trainer
