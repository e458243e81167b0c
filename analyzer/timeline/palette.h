// One colour for each role, band and activity, wherever it is drawn. They are for a dark
// background.
//
// A test holds the roles apart under the three kinds of colour blindness. Twelve hues cannot all
// differ much there, so bands are also labelled in place and always stacked in one order.
#pragma once

#include "analyzer/timeline/catalog.h"
#include "analyzer/timeline/spans.h"

namespace pinscope::analyzer::timeline {

using Rgb = std::uint32_t;  // 0xRRGGBB

inline constexpr std::array<Rgb, kRoleCount> kRoleColours = {
    0x3b71d4,  // parameters
    0x7ecbfc,  // gradients
    0x6b4b9e,  // optimizer_state
    0xe6982b,  // saved_for_backward
    0xf2e45e,  // activations
    0xc2502a,  // backward_temporaries
    0x3caf8b,  // batches
    0xbdf3d3,  // offloaded
    0xf9a8cf,  // ddp_buckets
    0xb6457f,  // communication
    0x316d4d,  // workspace
    0x798ca9,  // other
    0x415358,  // rounding
    0x272b33,  // cached
};

// For the largest modules, workers and lines, in order; then the rest, and those with none.
inline constexpr std::array<Rgb, kBandCount> kRankedColours = {
    0x7ecbfc, 0xe6982b, 0x3b71d4, 0xf2e45e, 0xb6457f, 0x3caf8b,
    0xf9a8cf, 0xc2502a, 0xbdf3d3, 0x6b4b9e, 0x316d4d, 0x798ca9};

constexpr Rgb colour_of(Role role) { return kRoleColours[index(role)]; }
constexpr Rgb colour_of(Grouping grouping, std::size_t band) {
  return grouping == Grouping::role ? kRoleColours[band] : kRankedColours[band];
}

// A phase has the colour of the role that it makes.
inline constexpr std::array<Rgb, kActivityNames.size()> kActivityColours = {
    colour_of(Role::parameters),            // setup
    colour_of(Role::batches),               // data
    colour_of(Role::activations),           // forward
    colour_of(Role::backward_temporaries),  // backward
    colour_of(Role::optimizer_state),       // optimizer
    0x414855,                               // step
    0x333943,                               // dispatched
    0x3b71d4,                               // fetch
    0x7ecbfc,                               // queued
    0xf2e45e,                               // pinning
    0xbdf3d3,                               // pinned
    colour_of(Role::batches),               // in use
    0xc2502a,                               // waiting
};

}  // namespace pinscope::analyzer::timeline
