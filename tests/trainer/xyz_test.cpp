#include "tests/trainer/scratch_file.h"
#include "trainer/data/dataset.h"
#include "trainer/data/xyz_frame.h"

namespace pinscope::trainer {
namespace {

constexpr std::string_view kCleanFrame =
    "2\nLattice=\"2 0 0 0 2 0 0 0 2\" Properties=species:S:1:pos:R:3:forces:R:3 energy=-1.5 "
    "stress=\"1 6 5 6 2 4 5 4 3\" pbc=\"T T F\"\nCl 0 0 0 1 2 3\nH 0.5 0 150 4 5 6\n";

std::string read_back(std::string_view text, const LabelKeys& keys = {}) {
  const ScratchFile file(text);
  const Dataset dataset({.path = file.path, .keys = keys});
  dataset.require_labels();
  std::string all;
  Dataset::Reader reader(dataset);
  for (std::int64_t i = 0; i < dataset.size(); ++i) all += format_xyz_frame(reader.structure(i));
  return all;
}

std::string xyz_refusal(std::string_view text, const LabelKeys& keys = {}) {
  const ScratchFile file(text);
  return file.refusal([&] { Dataset({.path = file.path, .keys = keys}).require_labels(); });
}

TEST(Xyz, WritesWhatItRead) { EXPECT_EQ(read_back(kCleanFrame), kCleanFrame); }

TEST(Xyz, OtherSpellingsReadTheSame) {
  for (const std::string_view text :
       {"\xef\xbb\xbf 2 \r\nLATTICE=\"2 0 0 0 2 0 0 0 2\" "
        "properties=Species:S:1:POS:R:3:Forces:R:3 "
        "Energy=-1.5 Stress=\"1 2 3 4 5 6\" PBC=\"true True F\"\r\nCL\t0 0 0 1 2 3 \r\n"
        "h .5 0 1.5D+02 +4 5 6\r\n\r\n \r\n",
        "\n2\nit's a note=\"a \\\"b\\\" energy=7\" empty= energy = -1.5 pbc=[T, T, F] flag "
        "Lattice=[[2,0,0],[0,2,0],[0,0,2]] virial={-8 -48 -40 -48 -16 -32 -40 -32 -24} "
        "Properties=tag:S:1:force:R:3:Z:I:1:pos:R:3\nx 1 2 3 17 0 0 0\ny 4 5 6 1 0.5 0 150"}) {
    EXPECT_EQ(read_back(text), kCleanFrame);
  }
}

TEST(Xyz, AnyLineEndingReadsTheSame) {
  for (const std::string ending : {"\r", "\r\n"}) {
    std::string text;
    for (const char c : std::string(kCleanFrame)) text += c == '\n' ? ending : std::string(1, c);
    EXPECT_EQ(read_back(text + ending), kCleanFrame);
  }
}

TEST(Xyz, KeysChooseTheLabels) {
  const std::string head = "1\nProperties=species:S:1:pos:R:3";
  const std::string text = head + ":f:R:3 u=1 U=2 energy=3\nH 0 0 0 7 8 9\n";
  EXPECT_EQ(read_back(text, {.energy = "U", .forces = "F"}),
            head + ":forces:R:3 energy=2 pbc=\"F F F\"\nH 0 0 0 7 8 9\n");
  EXPECT_EQ(read_back(text, {.energy = "none"}), head + " pbc=\"F F F\"\nH 0 0 0\n");
  EXPECT_EQ(xyz_refusal(text, {.energy = "enrgy"}),
            "FILE has no 'enrgy'; did you mean data.energy_key=energy?");
}

TEST(Xyz, ABadFileGetsItsLineAndCause) {
  const std::string good = "1\nenergy=1\nH 0 0 0\n";
  for (const auto& [bad, message] : std::map<std::string, std::string>{
           {"two\n", "FILE:4: expected the number of atoms, but found 'two'"},
           {"H 1 0 0\n", "FILE:4: expected the number of atoms, but found 'H 1 0 0'"},
           {"3\n\nH 0 0 0\n", "FILE:6: the file ends after 1 of the 3 atoms that line 4 announces"},
           {"2\n\nH 0 0 0\n1\n", "FILE:7: expected an atom's 4 columns, but found 1"},
           {"1\n\nQq 0 0 0\n", "FILE:6: 'Qq' is not an element"},
           {"1\n\nH 0 0,5 0\n", "FILE:6: '0,5' in pos is not a number"},
           {"1\nenergy=nan\nH 0 0 0\n", "FILE:5: 'nan' in energy is not a number"},
           {"1\nenergy=\"1 2\"\nH 0 0 0\n", "FILE:5: energy has 2 numbers, not 1"},
           {"1\nLattice=\"1 2 3\"\nH 0 0 0\n", "FILE:5: Lattice has 3 numbers, not 9"},
           {"1\nLattice=\"1 2\nH 0 0 0\n", "FILE:5: '\"1 2' is never closed"},
           {"1\npbc=T\nH 0 0 0\n", "FILE:5: it is periodic, but its cell is missing or flat"},
           {"1\nProperties=species:S:1\nH\n", "FILE:5: Properties has no pos of 3 columns"}}) {
    EXPECT_EQ(xyz_refusal(good + bad), message);
  }
  EXPECT_EQ(xyz_refusal("\n\n"), "FILE has no structures");
  EXPECT_EQ(xyz_refusal("\x1f\x8b..."), "FILE is compressed; unpack it first");
}

}  // namespace
}  // namespace pinscope::trainer
