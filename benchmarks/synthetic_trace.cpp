// Writes the trace of a made-up training job, of any length and any number of ranks.
//
// usage: synthetic_trace FOLDER EVENTS [RANKS [PARAMETERS [NAME]]]
//
// Each rank has PARAMETERS blocks of 1 MiB, and its steps save 500 activations whose sizes vary. In
// its middle step, the last rank takes 2 GiB for one microsecond. NAME is in every name.

#include <fmt/format.h>

#include <fstream>
#include <random>

#include "format/compaction.h"
#include "format/stream_writer.h"
#include "format/trace_folder.h"

namespace {

using namespace pinscope::format;
namespace fs = std::filesystem;

constexpr u64 kMiB = 1 << 20;
constexpr u32 kLayers = 50;
constexpr u32 kOperators = 10 * kLayers;
constexpr u64 kEventsInAStep = 10 * kOperators + 16;
constexpr u32 kRanksOnAHost = 8;
constexpr u64 kStartUs = 1'000'000;
constexpr u64 kDeviceBase = u64{1} << 40;

class Stream {
 public:
  Stream(const fs::path& folder, Writer writer, u32 number) {
    const fs::path staging = folder / "staging";
    fs::create_directories(staging);
    if (!file_.create(staging.c_str(), writer)) throw TraceError("cannot write " + folder.string());
    path_ = folder / fmt::format("{}-{}.stream", static_cast<int>(writer), number);
    fs::rename(stream_paths(staging).front(), path_);
    fs::remove(staging);
    number_ = number;
  }

  template <class Record>
  Stream& operator<<(const Record& record) {
    events_.write_event(file_, record, time_us);
    return *this;
  }
  template <class Record>
  void define(const Record& record) {
    definitions_.write_definition(file_, record);
  }

  void finish() {
    events_.close();
    definitions_.close();
    file_.close();
    std::fstream file(path_, std::ios::in | std::ios::out | std::ios::binary);
    StreamHeader header;
    file.read(reinterpret_cast<char*>(&header), sizeof header);
    header.pid = 100 + number_;
    header.monotonic_us = header.realtime_us = kStartUs;
    header.exit_us = time_us + 1;
    header.host = {};
    fmt::format_to(header.host.data(), "node{}", number_ / kRanksOnAHost);
    file.seekp(0).write(reinterpret_cast<const char*>(&header), sizeof header);
    file.close();
    compact(*StreamIndex::open(path_), {});
  }

  u64 time_us = kStartUs + 1;

 private:
  fs::path path_;
  u32 number_ = 0;
  StreamFile file_;
  Lane events_;
  Lane definitions_;
};

class Rank {
 public:
  Rank(const fs::path& folder, u32 rank, u64 parameters, const std::string& name)
      : out_(folder, Writer::tracer, rank), random_(rank), device_(rank % kRanksOnAHost) {
    define_code(name);
    const std::string number = std::to_string(rank);
    const u64 reserved = (parameters + 4 * kOperators + 2048) * kMiB;
    out_ << Property{"rank", number} << Gpu{device_, "GPU-" + number, name, 2 * reserved}
         << CudaAlloc{CudaCall::malloc, kDeviceBase, reserved, device_, 0, 0, true, 1}
         << LoaderOpen{1, 1, 0, {}, 32, false, false, name, 1};
    for (; first_slot_ < parameters; ++first_slot_) {
      take(first_slot_, kMiB, 1);
      out_ << Label{address_of(first_slot_), Use::parameter};
    }
  }

  void step(u64 number, bool has_spike) {
    out_ << LoaderEvent{1, LoaderAction::wait_begin}
         << BatchEvent{1, number, BatchStage::fetch_begin} << CpuAlloc{{4096}, 4 * kMiB, 1};
    out_.time_us += 500 + random_() % 3000;
    out_ << BatchEvent{1, number, BatchStage::fetch_end}
         << BatchEvent{1, number, BatchStage::hand_over} << LoaderEvent{1, LoaderAction::wait_end};
    const u64 scratch = first_slot_ + 4 * kOperators;
    const u64 bytes = kMiB + random_() % 1024 * 2048;
    for (u32 i = 0; i < kOperators; ++i) {
      const u32 stack = 2 + i % kLayers;
      take(first_slot_ + 4 * i, bytes, stack);
      take(scratch, has_spike && i == kOperators / 2 ? 2048 * kMiB : bytes, stack);
      out_.time_us += 1;
      out_ << Free{address_of(scratch)}
           << Save{address_of(first_slot_ + 4 * i), bytes, Saver::next_node}
           << NodeOutput{{64 * (i + 1ULL)}, address_of(first_slot_ + 4 * i), 3, stack};
      out_.time_us += 30;
    }
    out_ << BackwardBegin{false, false, true, 1};
    for (u32 i = kOperators; i-- > 0;) {
      out_ << NodeBegin{{64 * (i + 1ULL)}};
      take(scratch, bytes, 0);
      out_.time_us += 60;
      out_ << Free{address_of(scratch)} << NodeEnd{} << Free{address_of(first_slot_ + 4 * i)};
    }
    out_ << BackwardEnd{};
    out_.time_us += 2000;
    out_ << Step{StepSource::optimizer, 1} << Free{{4096}};
  }

  u64 finish() {
    out_.finish();
    return out_.time_us;
  }

 private:
  static Address address_of(u64 slot) { return {kDeviceBase + slot * kMiB}; }

  void take(u64 slot, u64 bytes, u32 stack) {
    out_ << DeviceAlloc{address_of(slot), bytes, 0, device_, 0, stack};
  }

  void define_code(const std::string& name) {
    out_.define(Name{1, name + ".py"});
    out_.define(Name{2, name});
    out_.define(Name{3, name + "Backward0"});
    out_.define(PythonFrame{1, 0, 2, 1, 1, 0});
    for (u32 layer = 1; layer <= kLayers; ++layer) {
      out_.define(Module{layer, 2});
      out_.define(ModulePath{layer, 1, fmt::format("part{}.{}", layer, name)});
      out_.define(PythonFrame{1 + layer, 1, 2, 1, 10 + layer, layer});
    }
  }

  Stream out_;
  std::mt19937_64 random_;
  u32 device_;
  u64 first_slot_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    fmt::print(stderr, "usage: synthetic_trace FOLDER EVENTS [RANKS [PARAMETERS [NAME]]]\n");
    return 2;
  }
  const fs::path folder = argv[1];
  const u32 ranks = argc > 3 ? std::stoul(argv[3]) : 1;
  const u64 steps = std::stoull(argv[2]) / ranks / kEventsInAStep + 1;
  const std::string name = argc > 5 ? argv[5] : "model";
  fs::create_directories(folder);
  write_marker(folder);
  Stream launcher(folder, Writer::launcher, 0);
  launcher << Property{"argument", name};
  for (u32 number = 0; number < ranks; ++number) {
    Rank rank(folder, number, argc > 4 ? std::stoull(argv[4]) : 20'000, name);
    for (u64 step = 0; step < steps; ++step)
      rank.step(step, number + 1 == ranks && step == steps / 2);
    launcher.time_us = std::max(launcher.time_us, rank.finish() + 2);
  }
  launcher << RunEnd{0, {}, ranks + 1};
  launcher.finish();
}
