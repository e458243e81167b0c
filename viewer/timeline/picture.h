// Fetches what the rows in view show.
#pragma once

#include "viewer/timeline/rows.h"
#include "viewer/timeline/track_plot.h"

namespace pinscope::viewer {

class Picture {
 public:
  void update(const Scene& scene, std::span<const Row> visible, const Axis& axis);

  TrackPicture of_track(const Scene& scene, TrackId id, const Axis& axis) const;
  std::span<const Stretch> of_lane(LaneId id) const;

 private:
  struct Request {
    TimeRange range;
    int columns = 0;
    std::vector<TrackId> tracks;
    std::vector<std::pair<LaneId, Nanoseconds>> lanes;  // and the shortest span of each
    std::shared_ptr<Opened> compared;
    Nanoseconds shift = 0;  // of the compared trace
    bool operator==(const Request&) const = default;
  };
  struct Contents {
    std::map<TrackId, Cells> tracks;
    std::map<TrackId, Cells> compared;  // by the track that they are drawn on
    std::map<LaneId, std::vector<Stretch>> lanes;
  };

  static Contents fetch(Timeline& timeline, const Request& request);

  Query<Request, Contents> query_;
  Query<Request, Contents>::Shared answer_;
};

}  // namespace pinscope::viewer
