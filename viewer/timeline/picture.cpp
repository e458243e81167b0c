#include "viewer/timeline/picture.h"

#include "viewer/timeline/lane_plot.h"

namespace pinscope::viewer {
namespace {

// Of the same space and kind; of the same rank and name if there is one, and else the fullest.
std::optional<TrackId> counterpart(const Catalog& other, const Track& track) {
  const auto likeness = [&](const Track& each) {
    return std::tuple(each.space == track.space && each.is_part == track.is_part,
                      each.rank == track.rank, each.name == track.name, each.peak);
  };
  const auto best = std::ranges::max_element(other.tracks, {}, likeness);
  if (best == other.tracks.end() || !std::get<0>(likeness(*best))) return std::nullopt;
  return best - other.tracks.begin();
}

// The same for all tracks of one kind, so that ranks can be told apart at a glance.
Bytes top_of(const Scene& scene, const Track& track) {
  Bytes top = 1024;
  const auto take_in = [&](const Catalog& catalog) {
    for (const Track& each : catalog.tracks) {
      if (each.space == track.space && each.is_part == track.is_part)
        top = std::max(top, each.peak_reserved);
    }
  };
  take_in(scene.catalog);
  if (scene.compared) take_in(scene.compared->timeline->catalog());
  if (track.space && !track.is_part && scene.predicted[index(*track.space)])
    top = std::max(top, scene.predicted[index(*track.space)]->allocated);
  for (const RefusedRequest& refusal : scene.catalog.refusals) {
    if (refusal.track != kNoTrack && scene.catalog.tracks[refusal.track].space == track.space)
      top = std::max(top, refusal.held + std::min(refusal.requested, track.peak_reserved));
  }
  if (track.capacity && (scene.settings.shows_capacity || *track.capacity < 2 * top))
    top = std::max(top, *track.capacity);
  return top + top / 12;
}

}  // namespace

Picture::Contents Picture::fetch(Timeline& timeline, const Request& request) {
  Contents contents;
  std::vector<Cells> cells = timeline.cells(request.tracks, request.range, request.columns);
  for (std::size_t i = 0; i < cells.size(); ++i)
    contents.tracks[request.tracks[i]] = std::move(cells[i]);
  for (const auto& [lane, shortest] : request.lanes)
    contents.lanes[lane] = timeline.stretches(lane, request.range, shortest);
  if (!request.compared) return contents;

  Timeline& other = *request.compared->timeline;
  std::vector<TrackId> ours;
  std::vector<TrackId> theirs;
  for (const TrackId id : request.tracks) {
    if (const auto match = counterpart(other.catalog(), timeline.catalog().tracks[id])) {
      ours.push_back(id);
      theirs.push_back(*match);
    }
  }
  cells =
      other.cells(theirs, {request.range.begin - request.shift, request.range.end - request.shift},
                  request.columns);
  for (std::size_t i = 0; i < cells.size(); ++i) contents.compared[ours[i]] = std::move(cells[i]);
  return contents;
}

void Picture::update(const Scene& scene, std::span<const Row> visible, const Axis& axis) {
  Request request = {.range = axis.range,
                     .columns = axis.columns(),
                     .compared = scene.compared,
                     .shift = scene.compared_shift()};
  for (const Row& row : visible) {
    if (row.kind == Row::track) request.tracks.push_back(row.id);
    if (row.kind == Row::lane) {
      request.lanes.emplace_back(
          row.id,
          std::llround(axis.per_pixel() * narrowest_span(scene.catalog.lanes[row.id].kind)));
    }
  }
  answer_ = query_.ask(scene.worker, request, [source = scene.opened, request] {
    return fetch(*source->timeline, request);
  });
  if (answer_ && answer_->key == request) return;
  // Most answers come this soon, and waiting spares a frame with bare edges.
  scene.worker.wait_until_idle(std::chrono::milliseconds(5));
  answer_ = query_.latest();
}

TrackPicture Picture::of_track(const Scene& scene, TrackId id, const Axis& axis) const {
  TrackPicture picture = {
      id, PixelCells(axis.columns()), {}, top_of(scene, scene.catalog.tracks[id])};
  if (!answer_) return picture;
  const auto& [request, contents] = *answer_;
  if (const auto cells = contents.tracks.find(id); cells != contents.tracks.end())
    picture.cells =
        by_pixel(cells->second, {0, std::min(request.range.end, scene.catalog.end)}, axis);
  if (const auto cells = contents.compared.find(id); cells != contents.compared.end()) {
    const Nanoseconds end =
        std::min(request.range.end - request.shift, request.compared->timeline->catalog().end);
    picture.compared = by_pixel(cells->second, {0, end}, axis, request.shift);
  }
  return picture;
}

std::span<const Stretch> Picture::of_lane(LaneId id) const {
  if (!answer_) return {};
  const auto lane = answer_->value.lanes.find(id);
  return lane != answer_->value.lanes.end() ? lane->second : std::span<const Stretch>();
}

}  // namespace pinscope::viewer
