#include "cli/html/chart_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cereal/external/base64.hpp>
#include <nlohmann/json.hpp>
#include <set>

#include "analyzer/timeline/palette.h"
#include "cli/terminal/text.h"

namespace pinscope::cli {
namespace {

using namespace analyzer::timeline;
using Json = nlohmann::json;

constexpr std::size_t kLongestChartName = 160;
constexpr std::size_t kMostChartedLoaders = 3;
constexpr std::size_t kMostSlotLanes = 16;
constexpr std::size_t kMostStretches = 16'000;

std::string chart_name(std::string_view text) {
  return printable(cut_to(text.substr(0, 4 * kLongestChartName), kLongestChartName));
}

// Splits tiles, the coarsest and the nearest to a landmark first, while their cells fit.
class Refinement {
 public:
  Refinement(Timeline& timeline, std::span<const TrackId> tracks,
             std::vector<Nanoseconds> landmarks)
      : timeline_(timeline), tracks_(tracks), landmarks_(std::move(landmarks)) {}

  std::vector<Cells> cells_within(std::size_t most_bytes) {
    constexpr int kMostSplits = 400;
    add(fetch(TileId::covering(timeline_.catalog().end)));
    for (int splits = 0; splits < kMostSplits && !waiting_.empty(); ++splits) {
      const TileId tile = waiting_.extract(std::prev(waiting_.end())).value().second;
      std::array halves = {fetch(tile.half(0)), fetch(tile.half(1))};
      bytes_ -= pieces_.at(tile.begin()).bytes;
      if (bytes_ + halves[0].bytes + halves[1].bytes > most_bytes) break;
      for (Piece& half : halves) add(std::move(half));
    }
    std::vector<Cells> all(tracks_.size());
    for (const auto& [begin, piece] : pieces_) {
      for (std::size_t i = 0; i < all.size(); ++i)
        all[i].insert(all[i].end(), piece.cells[i].begin(), piece.cells[i].end());
    }
    return all;
  }

 private:
  struct Piece {
    TileId tile;
    std::vector<Cells> cells;
    std::size_t bytes = 0;
    bool has_changes = false;
  };

  Piece fetch(const TileId& tile) {
    Piece piece = {tile, timeline_.cells_of_tile(tracks_, tile)};
    for (Cells& cells : piece.cells) {
      for (Cell& cell : cells) piece.has_changes |= std::exchange(cell.tick, 0) != 0;
      piece.has_changes |= cells.size() > 1 && tile.level > kSampledLevel;
      piece.bytes += packed(cells).size();
    }
    return piece;
  }

  void add(Piece piece) {
    constexpr int kFinestLevel = 9;
    constexpr int kLevelsGainedNearby = 8;
    const TileId tile = piece.tile;
    const Nanoseconds reach = tile.end() - tile.begin();
    const bool is_nearby = std::ranges::any_of(landmarks_, [&](Nanoseconds time) {
      return time >= tile.begin() - reach / 2 && time < tile.end() + reach / 2;
    });
    // The whole run gets a few thousand columns before any part gets more.
    const bool is_overview = TileId::covering(timeline_.catalog().end).level - tile.level < 4;
    if (piece.has_changes && tile.level > kFinestLevel)
      waiting_.emplace(tile.level + (is_overview ? 100
                                     : is_nearby ? kLevelsGainedNearby
                                                 : 0),
                       tile);
    bytes_ += piece.bytes;
    pieces_[tile.begin()] = std::move(piece);
  }

  // Columns of this level are finer than the launcher's samples need.
  static constexpr int kSampledLevel = 22;

  Timeline& timeline_;
  std::span<const TrackId> tracks_;
  std::vector<Nanoseconds> landmarks_;
  std::map<Nanoseconds, Piece> pieces_;
  std::set<std::pair<int, TileId>> waiting_;
  std::size_t bytes_ = 0;
};

Json json_of(const Catalog& catalog, TrackId id) {
  const Track& track = catalog.tracks[id];
  Json legends = Json::array();
  for (std::size_t grouping = 0; grouping < kGroupingNames.size(); ++grouping) {
    Json& names = legends.emplace_back(Json::array());
    for (const std::string& name : catalog.legend_of(track, static_cast<Grouping>(grouping)).names)
      names.push_back(chart_name(name));
  }
  Json refusals = Json::array();
  for (const RefusedRequest& refusal : catalog.refusals) {
    if (refusal.track == id) refusals.push_back({refusal.time, refusal.held, refusal.requested});
  }
  return {{"id", id},
          {"refusals", refusals},
          {"name", chart_name(track.name)},
          {"detail", chart_name(track.detail)},
          {"space", track.space ? Json(name_of(*track.space)) : Json()},
          {"unseen", track.blocks_are_unseen},
          {"capacity", track.capacity.value_or(0)},
          {"peak", track.peak},
          {"peakReserved", track.peak_reserved},
          {"legends", legends}};
}

// Each span is [begin, length, its main activity, count, number, bytes, per cent in that activity].
Json json_of(Timeline& timeline, LaneId id, const TimeRange& focus, std::size_t most) {
  std::uint64_t count = 0;
  for (const SpanChunk& chunk : timeline.directory().lanes[id]) count += chunk.summary.count;
  const Nanoseconds end = timeline.catalog().end;
  Json spans = Json::array();
  Nanoseconds done = 0;
  for (const TimeRange& range : {TimeRange{0, focus.begin}, focus, TimeRange{focus.end, end}}) {
    const Nanoseconds shortest =
        count <= most ? 1 : (range == focus ? focus.length() : end) / (most / 4);
    for (const Stretch& stretch : timeline.stretches(id, range, shortest)) {
      if (stretch.end <= done) continue;
      const Nanoseconds begin = std::max(stretch.begin, std::exchange(done, stretch.end));
      const auto longest = std::ranges::max_element(stretch.time);
      spans.push_back({begin, stretch.end - begin, longest - stretch.time.begin(), stretch.count,
                       stretch.first.number, stretch.first.bytes,
                       100 * *longest / (stretch.end - stretch.begin)});
    }
  }
  const Lane& lane = timeline.catalog().lanes[id];
  return {
      {"name", lane.name}, {"isLoader", lane.loader != analyzer::LoaderId::none}, {"spans", spans}};
}

// Each loader's lanes come after a heading, which has no spans.
Json lanes_of(Timeline& timeline, TrackId main, const TimeRange& focus) {
  const Catalog& catalog = timeline.catalog();
  std::vector<LaneId> chosen;
  std::map<analyzer::LoaderId, std::size_t> slots;
  for (LaneId id = 0; id < catalog.lanes.size(); ++id) {
    const Lane& lane = catalog.lanes[id];
    if (lane.owner != catalog.tracks[main].owner.value_or(catalog.lanes[0].owner)) continue;
    if (lane.loader != analyzer::LoaderId::none && !slots.contains(lane.loader) &&
        slots.size() == kMostChartedLoaders)
      break;
    if (lane.kind != LaneKind::slot || ++slots[lane.loader] <= kMostSlotLanes) chosen.push_back(id);
  }
  Json lanes = Json::array();
  analyzer::LoaderId loader = analyzer::LoaderId::none;
  for (const LaneId id : chosen) {
    if (std::exchange(loader, catalog.lanes[id].loader) != catalog.lanes[id].loader) {
      const std::string cut =
          slots[loader] > kMostSlotLanes
              ? fmt::format("the first {} of {} slots of ", kMostSlotLanes, slots[loader])
              : "";
      lanes.push_back(
          {{"heading", cut + chart_name(catalog.loaders[index(loader)])}, {"isLoader", true}});
    }
    lanes.push_back(json_of(timeline, id, focus, kMostStretches / chosen.size()));
  }
  return lanes;
}

Json json_of_place(Timeline& timeline, TrackId track, Nanoseconds time) {
  const TimeRange around = timeline.surroundings(track, time);
  return {{"track", track}, {"time", time}, {"begin", around.begin}, {"end", around.end}};
}

std::string script_safe(const Json& data) {
  std::string text;
  for (const char c : data.dump(-1, ' ', false, Json::error_handler_t::replace))
    text += c == '<' ? "\\u003c" : std::string(1, c);
  return text;
}

}  // namespace

std::vector<TrackId> charted_tracks(const Catalog& catalog) {
  constexpr std::size_t kMostDevices = 8;
  constexpr std::size_t kMostOfAHostSpace = 2;
  std::vector<TrackId> order(catalog.tracks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](TrackId id) { return catalog.tracks[id].peak; });
  std::set<TrackId> chosen;
  std::map<std::optional<analyzer::Space>, std::size_t> counts;
  for (const TrackId id : order) {
    const Track& track = catalog.tracks[id];
    const std::size_t most =
        track.space == analyzer::Space::device ? kMostDevices : kMostOfAHostSpace;
    if (!track.is_part && counts[track.space]++ < most) chosen.insert(id);
  }
  for (const ShownFinding& finding : catalog.findings) chosen.insert(finding.landmark.track);
  chosen.erase(kNoTrack);
  return {chosen.begin(), chosen.end()};
}

std::string chart_data(Timeline& timeline, std::size_t most_bytes) {
  const Catalog& catalog = timeline.catalog();
  const TrackId main = catalog.main_track();
  const std::vector<TrackId> tracks = charted_tracks(catalog);
  std::vector<Nanoseconds> landmarks = {catalog.tracks[main].peak_time};
  Json data = {{"end", catalog.end},
               {"hasClock", catalog.has_clock},
               {"peak", json_of_place(timeline, main, landmarks[0])},
               {"findings", Json::array()},
               {"lanes", lanes_of(timeline, main, timeline.surroundings(main, landmarks[0]))},
               {"roleColours", kRoleColours},
               {"rankedColours", kRankedColours},
               {"activityColours", kActivityColours},
               {"activities", kActivityNames}};
  for (const ShownFinding& finding : catalog.findings) {
    const Landmark& mark = finding.landmark;
    data["findings"].push_back(
        mark.track == kNoTrack ? Json() : json_of_place(timeline, mark.track, mark.time));
    if (landmarks.size() < 3) landmarks.push_back(mark.time);
  }
  for (const TrackId id : tracks) data["tracks"].push_back(json_of(catalog, id));

  // Base64 takes four bytes for three.
  const std::size_t room = (most_bytes - std::min(most_bytes, script_safe(data).size())) / 4 * 3;
  const std::vector<Cells> cells = Refinement(timeline, tracks, landmarks).cells_within(room);
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const std::string bytes = packed(cells[i]);
    data["tracks"][i]["cells"] =
        cereal::base64::encode(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  }
  return script_safe(data);
}

}  // namespace pinscope::cli
