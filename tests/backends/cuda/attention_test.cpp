#include <algorithm>
#include <set>

#include "backends/cuda/attention/provider.h"
#include "backends/cuda/attention/schedule.h"
#include "tests/backends/cuda/support.h"

namespace actuon::cuda {
namespace {

constexpr std::size_t kKibibyte = 1024;
constexpr Target kH100{90, 132, 227 * kKibibyte, 228 * kKibibyte};
constexpr Target kA100{80, 108, 163 * kKibibyte, 164 * kKibibyte};
constexpr Target kOrin{87, 16, 163 * kKibibyte, 164 * kKibibyte};
constexpr Target kOrinNano{87, 8, 163 * kKibibyte, 164 * kKibibyte};
constexpr Target kThor{110, 20, 227 * kKibibyte, 228 * kKibibyte};
constexpr Target kGeForce{120, 84, 99 * kKibibyte, 100 * kKibibyte};
constexpr DType kTypes[] = {DType::F32, DType::F16, DType::BF16};

struct Shape {
  int heads;
  int key_heads;
  int queries;
  int keys;
  int depth;
  bool masked = false;
};

constexpr Shape kActEncoder{8, 8, 602, 602, 64};
constexpr Shape kActCross{8, 8, 100, 602, 64};
constexpr Shape kActDecoder{8, 8, 100, 100, 64};
constexpr Shape kPi05Expert{8, 1, 50, 1018, 256, true};
constexpr Shape kPi05Prefix{8, 1, 968, 968, 256, true};
constexpr Shape kPi05Vision{48, 48, 256, 256, 72};
constexpr Shape kShapes[] = {kActEncoder, kActCross,   kActDecoder,
                             kPi05Expert, kPi05Prefix, kPi05Vision};

struct Offer {
  Offer(const Shape& shape, DType type, const Target& target,
        std::size_t workspace_limit = 32 * kKibibyte * kKibibyte) {
    const View query = dense_view(0, type, {1, shape.heads, shape.queries, shape.depth});
    const View memory = dense_view(1, type, {1, shape.key_heads, shape.keys, shape.depth});
    const View mask = dense_view(2, DType::F32, {1, shape.heads, shape.queries, shape.keys});
    const View inputs[] = {query, memory, memory, shape.masked ? mask : View{}};
    const Step step{Attention{}, inputs, dense_view(3, type, query.shape)};
    const Problem problem{step, {}, target, workspace_for(step, workspace_limit)};
    require_ok(kAttentionProvider.list(problem, Listing::All, candidates));
    const attention::Shortlist shortlist(problem);
    schedules.assign(shortlist.schedules().begin(), shortlist.schedules().end());
  }

  std::string preferred() const {
    REQUIRE(std::ranges::count_if(candidates, &Candidate::preferred) == 1);
    return std::ranges::find_if(candidates, &Candidate::preferred)->name;
  }

  CandidateList candidates{kAttentionProvider};
  std::vector<attention::Schedule> schedules;
};

TEST_CASE("attention splits its keys among warps and blocks only to fill the device") {
  const auto rule = [](const Shape& shape, DType type, const Target& target) {
    return Offer(shape, type, target).preferred();
  };
  for (const Target& large : {kH100, kA100}) {
    CHECK(rule(kActEncoder, DType::F32, large) == "attention/w64-q3x16-k4x32-s1");
    CHECK(rule(kActEncoder, DType::F16, large).ends_with("-k4x64-s1"));
    CHECK(rule(kActCross, DType::F16, large) == "attention/w64-q1x16-k4x64-s1");
    CHECK(rule(kActDecoder, DType::F32, large) == "attention/w64-q1x16-k4x32-s1");
    CHECK(rule(kPi05Expert, DType::BF16, large) == "attention/w256-q2x16-k2x32-s8");
  }
  CHECK(rule(kActCross, DType::F32, kH100) == "attention/w64-q2x16-k4x32-s4");
  for (const Target& jetson : {kOrin, kThor}) {
    CHECK(Offer(kActEncoder, DType::F16, jetson).schedules.front().tile().rows == 32);
    for (const Shape& shape : {kActEncoder, kActCross, kActDecoder, kPi05Prefix, kPi05Vision}) {
      const attention::Schedule schedule = Offer(shape, DType::F16, jetson).schedules.front();
      CHECK(schedule.splits == 1);
      CHECK(5 * schedule.blocks() >= 4 * jetson.multiprocessors);
    }
  }
}

TEST_CASE("in 16 bits, each vision and language layer has the narrowest kernel for its heads") {
  const std::pair<Shape, const char*> layers[] = {{{24, 24, 1024, 1024, 64}, "attention/w64-"},
                                                  {kPi05Vision, "attention/w80-"},
                                                  {{15, 5, 177, 177, 64, true}, "attention/w64-"},
                                                  {{15, 5, 50, 177, 64, true}, "attention/w64-"},
                                                  {{15, 5, 50, 227, 64, true}, "attention/w64-"},
                                                  {kPi05Prefix, "attention/w256-"},
                                                  {kPi05Expert, "attention/w256-"},
                                                  {{12, 12, 197, 197, 64}, "attention/w64-"},
                                                  {{8, 8, 77, 77, 64, true}, "attention/w64-"}};
  for (const auto& [shape, kernel] : layers) {
    for (const Target& target : {kH100, kA100, kOrin, kOrinNano, kThor, kGeForce}) {
      for (const DType type : {DType::F16, DType::BF16}) {
        CHECK(Offer(shape, type, target).preferred().starts_with(kernel));
        CHECK(Offer(shape, type, target, 0).preferred().starts_with(kernel));
      }
    }
  }
}

TEST_CASE("each policy's attention has a candidate for four fifths of an H100") {
  for (const Shape& shape : kShapes) {
    for (const DType type : kTypes) {
      const Offer offer(shape, type, kH100);
      CHECK_MESSAGE(std::ranges::max(offer.candidates, {}, &Candidate::blocks).blocks >= 106,
                    shape.queries, " x ", shape.keys, " in ", name_of(type));
    }
  }
}

TEST_CASE("heads of every size have attention candidates, which fit and have distinct names") {
  for (const Target& target : {kH100, kA100, kOrin, kThor, kGeForce}) {
    for (const int depth : {8, 64, 72, 80, 112, 128, 256, 264, 320, 512, 768}) {
      for (const DType type : kTypes) {
        INFO(depth, " in ", name_of(type), " on sm_", target.architecture);
        const Offer offer({8, 2, 50, 300, depth}, type, target);
        std::set<std::string> names;
        for (const Candidate& candidate : offer.candidates) {
          CHECK(names.insert(candidate.name).second);
        }
        CHECK(names.contains(offer.preferred()));
        for (const attention::Schedule& schedule : offer.schedules) {
          CHECK(schedule.shared_bytes() <= target.block_shared_bytes);
          CHECK(schedule.warps() <= schedule.tile().most_warps);
        }
      }
    }
  }
}

TEST_CASE("attention splits its keys no further than the workspace holds") {
  constexpr std::size_t kPartBytes = std::size_t{8} * 50 * (256 + 2) * sizeof(float);
  const auto most_splits = [](std::size_t limit) {
    const Offer offer(kPi05Expert, DType::BF16, kH100, limit);
    return std::ranges::max(offer.schedules, {}, &attention::Schedule::splits).splits;
  };
  CHECK(most_splits(0) == 1);
  CHECK(most_splits(3 * kPartBytes + kAlignment) == 3);
  CHECK(most_splits(3 * kPartBytes - 1) == 2);
}

TEST_CASE("attention leaves to others the rows that it cannot copy, and queries that do not fit") {
  CHECK(Offer({2, 2, 9, 9, 36}, DType::F32, kH100).candidates.size() > 0);
  CHECK(Offer({2, 2, 9, 9, 36}, DType::F16, kH100).candidates.size() == 0);
  CHECK(Offer({2, 2, 9, 9, 4096}, DType::F32, kH100).candidates.size() == 0);
}

TEST_CASE("a mask is never given to a kernel that reads none") {
  Shape masked = kActEncoder;
  masked.masked = true;
  const Offer offer(masked, DType::F16, kOrin);
  REQUIRE(!offer.schedules.empty());
  for (const attention::Schedule& schedule : offer.schedules) {
    CHECK(schedule.tile().takes_mask());
  }
}

}  // namespace
}  // namespace actuon::cuda
