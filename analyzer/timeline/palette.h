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
    0x3d6fd1,  // parameters
    0x7cc7f2,  // gradients
    0x6a4a9e,  // optimizer_state
    0xe8992c,  // saved_for_backward
    0xf2e35e,  // activations
    0xc2502a,  // backward_temporaries
    0x2fae8f,  // batches
    0xb5ecd0,  // offloaded
    0xe58fc4,  // ddp_buckets
    0xa3325f,  // communication
    0x2b6b4f,  // workspace
    0x8b919c,  // other
    0x50555f,  // rounding
    0x272b33,  // cached
};

// For the largest modules, workers and lines, in order; then the rest, and those with none.
inline constexpr std::array<Rgb, kBandCount> kRankedColours = {
    0x7cc7f2, 0xe8992c, 0x3d6fd1, 0xf2e35e, 0xa3325f, 0x2fae8f,
    0xe58fc4, 0xc2502a, 0xb5ecd0, 0x6a4a9e, 0x2b6b4f, 0x8b919c};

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
    0x3d6fd1,                               // fetch
    0x7cc7f2,                               // queued
    0xf2e35e,                               // pinning
    0xb5ecd0,                               // pinned
    colour_of(Role::batches),               // in use
    0xc2502a,                               // waiting
};

}  // namespace pinscope::analyzer::timeline
