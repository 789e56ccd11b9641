// The most that a bundle may hold, beside the limits of core/program/program.h. A count is checked
// before anything is allocated or done for it. docs/bundle-format.md lists them all.
#pragma once

#include <cstddef>
#include <cstdint>

namespace actuon {

/// Of a section that is held in memory whole: the program, the test cases or the text.
constexpr std::uint64_t kMaxHeldSectionBytes = (std::uint64_t{1} << 31) - 2;

constexpr std::size_t kMaxInputs = 256;
constexpr std::size_t kMaxJoints = 1 << 20;
constexpr std::size_t kMaxMetadataEntries = 1 << 16;
constexpr std::size_t kMaxDraws = 1 << 16;
constexpr std::size_t kMaxCarried = 256;
constexpr std::size_t kMaxChecks = 256;
constexpr std::size_t kMaxScheduleEntries = 256;

constexpr std::size_t kMaxTestCalls = 1 << 16;  ///< Over all cases.
constexpr std::size_t kMaxTestBlobs = 1 << 20;

/// The elements that `verify_shared_state` follows one by one.
constexpr std::int64_t kMaxSharedStateWork = 1 << 30;

}  // namespace actuon
