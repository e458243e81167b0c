#include <random>
#include <thread>

#include "format/compaction.h"
#include "format/stream_reader.h"
#include "tests/unit/scratch_trace.h"

namespace pinscope::format {
namespace {
namespace fs = std::filesystem;

using Seen = std::tuple<u64, u64, std::string>;  // time, address or size, text

std::vector<Seen> read_all(const fs::path& path) {
  std::vector<Seen> seen;
  const std::optional<StreamIndex> stream = StreamIndex::open(path);
  if (!stream) return seen;
  EventReader reader(*stream);
  while (const Event* event = reader.next()) {
    const u64 time = event->time_us - stream->header().monotonic_us;
    if (const auto* alloc = std::get_if<CpuAlloc>(&event->record)) {
      seen.emplace_back(time, alloc->address.value, std::to_string(alloc->bytes));
    } else if (const auto* note = std::get_if<Note>(&event->record)) {
      seen.emplace_back(time, 0, note->text);
    } else {
      seen.emplace_back(time, 0, "another kind");
    }
  }
  return seen;
}

class Format : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(file_.create(folder_.path().c_str(), Writer::tracer));
    path_ = stream_paths(folder_.path()).front();
    time_us_ = start_us_ = StreamIndex::open(path_)->header().monotonic_us;
  }
  void TearDown() override {
    for (Lane& lane : lanes_) lane.close();
    file_.close();
  }

  // Spread over lanes as threads would spread them, with sizes and addresses of every width.
  std::vector<Seen> write_random_events(int count) {
    std::mt19937_64 random(count);
    std::vector<Seen> written;
    for (std::size_t lane = 0; count > 0; --count) {
      if (random() % 20 == 0) lane = random() % lanes_.size();
      if (random() % 4 == 0) time_us_ += random() % 1000;
      if (random() % 200 == 0) {
        const std::string text(random() % kMaxTextBytes, static_cast<char>(random()));
        lanes_[lane].write_event(file_, Note{"kind", text}, time_us_);
        written.emplace_back(time_us_ - start_us_, 0, text);
      } else {
        const CpuAlloc alloc = {{random() >> random() % 64}, random() >> random() % 64, 0};
        lanes_[lane].write_event(file_, alloc, time_us_);
        written.emplace_back(time_us_ - start_us_, alloc.address.value,
                             std::to_string(alloc.bytes));
      }
    }
    return written;
  }

  void expect_every_cut_to_give_a_prefix(const std::vector<Seen>& written) {
    const std::uintmax_t size = fs::file_size(path_);
    std::size_t halfway = 0;
    for (int part = 39; part >= 0; --part) {
      fs::resize_file(path_, size * part / 40);
      const std::vector<Seen> seen = read_all(path_);
      ASSERT_LE(seen.size(), written.size());
      ASSERT_TRUE(std::equal(seen.begin(), seen.end(), written.begin())) << part;
      if (part == 20) halfway = seen.size();
      ASSERT_TRUE(part == 0 || StreamIndex::open(path_)->truncated());
    }
    EXPECT_GT(halfway, written.size() / 5);
  }

  testing::ScratchFolder folder_;
  fs::path path_;
  StreamFile file_;
  std::array<Lane, 3> lanes_;
  u64 start_us_ = 0;
  u64 time_us_ = 0;
};

TEST_F(Format, ReadsWhatWasWrittenBeforeAndAfterCompaction) {
  const std::vector<Seen> written = write_random_events(100'000);
  EXPECT_EQ(read_all(path_), written);
  const std::uintmax_t raw_size = fs::file_size(path_);
  compact(*StreamIndex::open(path_));
  EXPECT_EQ(read_all(path_), written);
  EXPECT_LT(fs::file_size(path_), raw_size);
}

TEST_F(Format, ARawStreamIsReadUpToItsCut) {
  expect_every_cut_to_give_a_prefix(write_random_events(30'000));
}

TEST_F(Format, ACompactedStreamIsReadUpToItsCut) {
  const std::vector<Seen> written = write_random_events(30'000);
  compact(*StreamIndex::open(path_));
  expect_every_cut_to_give_a_prefix(written);
}

TEST_F(Format, AChangedByteInACompactedStreamNeverGivesOtherEvents) {
  const std::vector<Seen> written = write_random_events(300);
  compact(*StreamIndex::open(path_));
  std::size_t refused = 0;
  const std::uintmax_t size = fs::file_size(path_);
  for (std::uintmax_t at = 0; at < size; at += 3) {
    const auto flip = [&] {
      std::fstream file(path_, std::ios::in | std::ios::out | std::ios::binary);
      const int byte = file.seekg(static_cast<std::streamoff>(at)).get();
      file.seekp(static_cast<std::streamoff>(at)).put(static_cast<char>(byte ^ 0x10));
    };
    flip();
    try {
      EXPECT_EQ(read_all(path_), written) << at;
    } catch (const TraceError&) {
      ++refused;
    }
    flip();
  }
  EXPECT_GT(refused, size / 3 * 9 / 10);
}

TEST_F(Format, ThreadsLoseNothingAndKeepTheirOwnOrder) {
  constexpr u64 kEach = 50'000;
  {
    std::vector<std::jthread> threads;
    threads.reserve(lanes_.size());
    for (u64 id = 0; id < lanes_.size(); ++id) {
      threads.emplace_back([this, id] {
        for (u64 i = 0; i < kEach; ++i) lanes_[id].write_event(file_, CpuAlloc{{id}, i, 0}, 0);
      });
    }
  }
  std::array<u64, 3> next = {};
  for (const auto& [time, id, bytes] : read_all(path_))
    ASSERT_EQ(bytes, std::to_string(next[id]++));
  EXPECT_EQ(next, (std::array{kEach, kEach, kEach}));
}

struct LaterKind {
  static constexpr std::uint8_t kKind = 90;
  Text text;
  auto fields() const { return std::tie(text); }
};
struct LongerNote {
  static constexpr std::uint8_t kKind = Note::kKind;
  Text kind, text;
  u64 added;
  auto fields() const { return std::tie(kind, text, added); }
};

TEST_F(Format, KindsAndFieldsOfALaterVersionAreSkipped) {
  lanes_[0].write_event(file_, LaterKind{"new"}, time_us_);
  lanes_[0].write_event(file_, LongerNote{"kind", "text", 1 << 30}, time_us_);
  lanes_[0].write_event(file_, CpuAlloc{{64}, 8, 0}, time_us_);
  EXPECT_EQ(read_all(path_),
            (std::vector<Seen>{{0, 0, "another kind"}, {0, 0, "text"}, {0, 64, "8"}}));
}

TEST(Encoding, IsTheDocumentedOne) {
  std::array<std::uint8_t, 32> bytes = {};
  Encoder encoder;
  std::uint8_t* end = encoder.encode(bytes.data(), CpuAlloc{{64}, 300, 2});
  end = encoder.encode(end, Free{{60}});
  end = encoder.encode(end, RunEnd{0, std::nullopt, 5});
  EXPECT_EQ(std::vector(bytes.data(), end),
            (std::vector<std::uint8_t>{4, 0x80, 1, 0xac, 2, 2, 7, 7, 58, 3, 0, 1, 0, 5}));
}

}  // namespace
}  // namespace pinscope::format
